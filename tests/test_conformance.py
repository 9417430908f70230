"""scikit-learn's own checks, without a target and with one."""

import pytest
from estimators import ALL, quick
from sklearn.utils.estimator_checks import parametrize_with_checks

pytestmark = pytest.mark.filterwarnings("ignore:fit got no Xt")


def supplying_target(cls):
    """The checks never pass Xt, so they would never adapt. This adapts to the source itself."""

    def fit(self, X, y, Xt=None, *, sample_weight=None, **by_name):
        return cls.fit(self, X, y, X, sample_weight=sample_weight, **by_name)

    name = f"{cls.__name__}WithTarget"
    globals()[name] = type(name, (cls,), {"fit": fit, "__module__": __name__})  # for pickle
    return globals()[name]


def expected_failures(estimator):
    reason = "Training draws rows at random, so weights equal repeats only on average."
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@parametrize_with_checks(
    [quick(cls) for cls in ALL + [supplying_target(cls) for cls in ALL]],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_check(estimator, check):
    check(estimator)
