"""Rules for estimators' parameters. scikit-learn's own are private."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, NamedTuple, cast

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier


class Rule(NamedTuple):
    description: str
    allows: Callable[[Any], bool]

    def or_else(self, *values: str | None) -> Rule:
        return either(self, one_of(*values))


def either(first: Rule, second: Rule) -> Rule:
    return Rule(
        f"{first.description} or {second.description}",
        lambda value: second.allows(value) or first.allows(value),
    )


def one_of(*options: Any) -> Rule:
    return Rule(
        " or ".join(map(repr, options)),
        lambda value: isinstance(value, str | Integral | None) and value in options,
    )


def _number(description: str, kind: type, allows: Callable[[Any], bool]) -> Rule:
    return Rule(
        description,
        lambda x: isinstance(x, kind) and not isinstance(x, bool) and allows(x),
    )


COUNT = _number("a whole number above 0", Integral, lambda x: x > 0)
COUNT_OR_ZERO = _number("a whole number, 0 or more", Integral, lambda x: x >= 0)
POSITIVE = _number("a number above 0", Real, lambda x: 0 < x < math.inf)
NON_NEGATIVE = _number("a number, 0 or more", Real, lambda x: 0 <= x < math.inf)
FRACTION = _number("a number from 0 up to, but not, 1", Real, lambda x: 0 <= x < 1)
FLAG = Rule("True or False", lambda x: isinstance(x, Integral | np.bool_))
FUNCTION = Rule("a function", callable)
CLASSIFIER = Rule(
    "a scikit-learn classifier", lambda x: isinstance(x, BaseEstimator) and is_classifier(x)
)
WIDTHS = Rule(
    "a tuple of layer widths",
    lambda x: isinstance(x, tuple | list) and len(x) > 0 and all(map(COUNT.allows, x)),
)


def check_parameters(estimator: Any, rules: Mapping[str, Rule]) -> None:
    for name, value in vars(estimator).items():
        if name in rules and not rules[name].allows(value):
            raise ValueError(
                f"{name} of {type(estimator).__name__} must be {rules[name].description}; "
                f"got {value!r}."
            )


def check_share(value: Any, name: str) -> None:
    if not (POSITIVE.allows(value) and value < 1):
        raise ValueError(f"{name} must be between 0 and 1, such as 0.9; got {value!r}.")


def settings_of[Group](estimator: Any, group: type[Group]) -> Group:
    """Fill a dataclass with those of its fields that the estimator has as parameters."""
    names = [field.name for field in fields(cast(Any, group))]
    return group(**{name: value for name, value in vars(estimator).items() if name in names})


@dataclass(frozen=True)
class Options:
    """The parameters that the contract acts on, with their values for an estimator without them."""

    target_prior: Any = None
    unknown_label: Any = None
    predict_for: str = "accuracy"
    n_components: int | str | None = "auto"
    scale: bool = True
    device: Any = "auto"
    random_state: Any = None
    verbose: bool = False


def seeded_clone(estimator: Any, seed: int) -> Any:
    """Return a fresh copy, with `seed` for every random_state that was left at None."""
    copy = clone(estimator, safe=False)
    parameters = copy.get_params(deep=True) if hasattr(copy, "get_params") else {}
    for name, value in parameters.items():
        if name.rpartition("__")[2] == "random_state" and value is None:
            copy.set_params(**{name: seed})
    return copy
