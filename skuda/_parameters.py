"""Rules for estimators' parameters. scikit-learn's own are private."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, is_classifier


class Rule(NamedTuple):
    description: str
    allows: Callable[[Any], bool]

    def or_else(self, *values: str | None) -> "Rule":
        other = one_of(*values)
        return Rule(
            f"{self.description} or {other.description}",
            lambda value: other.allows(value) or self.allows(value),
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
    for name, rule in rules.items():
        if not rule.allows(value := getattr(estimator, name)):
            raise ValueError(
                f"{name} of {type(estimator).__name__} must be {rule.description}; got {value!r}."
            )
