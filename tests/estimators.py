"""Every public estimator, at a step count that keeps the tests quick."""

import pytest

import skuda
from skuda import ImplicitAlignmentDANN, LADAClassifier, baselines

MAIN = [item for name in skuda.__all__ if hasattr(item := getattr(skuda, name), "fit")]
INFERRING = [cls for cls in MAIN if cls is not skuda.OTClassifier]
ALL = MAIN + [getattr(baselines, name) for name in baselines.__all__]
QUICK = {"source_steps": 30, "n_steps": 4, "refresh_every": 2, "hidden_size": 32, "batch_size": 32}
VARIANTS = [
    (LADAClassifier, {"init": "source", "n_players": 2, "target_prior": [6, 3, 1]}),
    (LADAClassifier, {"init": "source", "predict_for": "mean_recall", "scale": False}),
    (LADAClassifier, {"unknown_label": -1, "codes": "source", "hidden_size": (16, 8)}),
    (ImplicitAlignmentDANN, {"discrepancy": "mdd", "alignment": [3, 2, 1]}),
    (ImplicitAlignmentDANN, {"init": "source", "sampler": "source_balanced"}),
    (baselines.ADDAClassifier, {"reweight": True}),
]


def quick(cls, **params):
    known = cls().get_params()
    small = {name: value for name, value in QUICK.items() if name in known}
    return cls(**{"random_state": 0, **small, **params})


every_estimator = pytest.mark.parametrize("cls", ALL, ids=lambda cls: cls.__name__)
main_estimators = pytest.mark.parametrize("cls", MAIN, ids=lambda cls: cls.__name__)
inferring = pytest.mark.parametrize("cls", INFERRING, ids=lambda cls: cls.__name__)
