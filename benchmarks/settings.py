"""Run every documented option of every estimator on real features, one change at a time.

    python benchmarks/settings.py FOLDER

Each accuracy stands beside that of the same settings without adaptation: a network's own source
stage, or else a fit with no target. FOLDER holds the files of suites.py and shifts.py.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from report import print_table
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.neighbors import KNeighborsClassifier
from suites import load

import skuda
from skuda import baselines

TASKS = {
    "Office-31": ("office31_dslr.npz", "office31_webcam.npz"),
    "table": ("wide/cytometry/stanford.npz", "wide/cytometry/miami.npz"),
}
RAW = {"scale": False, "n_components": None}
# What all networks share is swept on one estimator of each kind of training step.
SHARED = {
    "hidden_size": [512, (128, 64)],
    "dropout": [0],
    "weight_decay": [0],
    "batch_size": [32],
    "source_steps": [100],
    "source_learning_rate": [0.001],
    "learning_rate": [0.0001, 0.003],
    "n_steps": [1500],
}
OPTIONS = {
    "scale": [False],
    "n_components": [32, None],
    "predict_for": ["mean_recall"],
    "unknown_label": ["unknown"],
    "codes": ["uniform", "source", "none"],
    "n_players": [2],
    "resample_source": [False],
    "entropy_weight": [0, 1],
    "generator_sizes": [(256, 128, 64)],
    "refresh_every": [100],
    "discrepancy": ["mdd"],
    "sampler": ["source_balanced", "random"],
    "n_way": [2, "all"],
    "mask_classifier": [True],
    "adversarial_weight": [0.1],
    "reweight": [True],
    "solver": ["sinkhorn", "class_regularized", "exact"],
    "reg": [0.005, 0.1],
    "reg_source": [0.1],
    "n_anchors": [300],
    "classifier": [KNeighborsClassifier()],
    "estimator": [ExtraTreesClassifier()],
}
COMBINED = [
    RAW,
    {"discrepancy": "mdd", "margin": 2},
    {"discrepancy": "mdd"} | RAW,
    {"solver": "class_regularized", "reg_class": 1},
]
BY_CLASS = "target_prior", "alignment"  # they get the target's true class counts


def settings() -> Iterator[tuple[type, dict[str, Any]]]:
    for module in (skuda, baselines):
        for cls in (
            getattr(module, name)
            for name in module.__all__
            if hasattr(getattr(module, name), "fit")
        ):
            known = cls().get_params().keys()
            options = OPTIONS | dict.fromkeys(BY_CLASS, ("true",))
            if cls in (skuda.LADAClassifier, skuda.ImplicitAlignmentDANN, baselines.ADDAClassifier):
                options |= SHARED
            single = [{name: value} for name, values in options.items() for value in values]
            for change in [{}, *single, *COMBINED]:
                if change.keys() <= known:
                    yield cls, change
                    if "init" in known and "unknown_label" not in change:
                        yield cls, change | {"init": "source"}


def score(cls: type, change: dict[str, Any], files: list[Path]) -> dict[str, float]:
    (Xs, ys), (Xt, yt) = map(load, files)
    ys, yt = ys.astype(str), yt.astype(str)
    counts = {name: pd.Series(yt).value_counts() for name in BY_CLASS if name in change}
    model, plain = (cls(random_state=0, **change | counts) for _ in range(2))
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("ignore", "fit got no Xt")
        if getattr(model, "init", "source") == "source" and hasattr(model, "n_steps"):
            plain.set_params(n_steps=0).fit(Xs, ys, Xt)
        else:
            plain.fit(Xs, ys)
        model.fit(Xs, ys, Xt)
    scores = {"unadapted": 100 * plain.score(Xt, yt), "adapted": 100 * model.score(Xt, yt)}
    return scores | {"chance": 100 / len(np.unique(ys)), "warnings": len(caught)}


def main(folder: Path, jobs: int) -> None:
    cases = list(settings())
    names = [
        f"{cls.__name__}({', '.join(f'{key}={value!r}' for key, value in change.items())})"
        for cls, change in cases
    ]
    for task, files in TASKS.items():
        paths = [folder / file for file in files]
        table = pd.DataFrame(Parallel(jobs)(delayed(score)(*case, paths) for case in cases), names)
        table["gain"] = table.adapted - table.unadapted
        print_table(table.sort_values("gain"), f"{task}: {len(table)} settings")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--jobs", type=int, default=-1, help="fits at once; default: one per core")
    main(**vars(parser.parse_args()))
