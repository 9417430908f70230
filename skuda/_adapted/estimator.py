"""The public form of the inference."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags

from skuda._adapted.classifier import fit_copy, logits_of, logits_out_of_fold, take_rows
from skuda._adapted.inputs import as_numbers, as_table, encode, last_input
from skuda._core import parameters as rules
from skuda._core import validation
from skuda._core.base import BaseAdapter
from skuda._core.distillation import distil
from skuda._core.docstrings import with_shared_docs
from skuda._core.task import Source, Task
from skuda._features.arrays import Matrix
from skuda._features.samples import Labelled
from skuda._inference.calibration import fit_calibration
from skuda._model.model import Model
from skuda._model.parts import Calibration


@with_shared_docs
class AdaptedClassifier(BaseAdapter):
    """Adapt a classifier to a target whose features or class shares may have changed.

    It tests whether the features have moved. If not, it corrects the class shares and nothing
    else. If so, it averages experts on the target as far as each has earned trust on the source.

    Parameters
    ----------
    estimator : scikit-learn classifier or pipeline, default=None
        The classifier to adapt, on any input that it accepts. A clone is fitted to the source,
        and three more to calibrate it. Wrap a fitted one in ``FrozenEstimator``; `Xs` and `ys`
        must then be rows that it was not fitted on. None is the built-in source model.
    $target_prior
    $unknown_label
    $predict_for
    $run
    verbose : bool, default=False
        Name each part of the fit as it starts, with progress bars for the passes over the input.

    Attributes
    ----------
    estimator_ : scikit-learn classifier or None
        The fitted `estimator`.
    $attributes

    Examples
    --------
    >>> from sklearn.svm import SVC
    >>> from skuda import AdaptedClassifier
    >>> from skuda.datasets import load_shifted_digits
    >>> Xs, ys, Xt, yt = load_shifted_digits()
    >>> AdaptedClassifier(random_state=0).fit(Xs, ys, Xt).score(Xt, yt) > 0.8
    True
    >>> AdaptedClassifier(SVC(), random_state=0).fit(Xs, ys, Xt).score(Xt, yt) > 0.8
    True
    """

    __module__ = "skuda"
    _rules: ClassVar = BaseAdapter._rules | {"estimator": rules.CLASSIFIER.or_else(None)}

    estimator_: Any
    _calibration: Calibration

    def __init__(
        self,
        estimator: Any = None,
        *,
        target_prior: Any = None,
        unknown_label: Any = None,
        predict_for: str = "accuracy",
        device: Any = "auto",
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.target_prior = target_prior
        self.unknown_label = unknown_label
        self.predict_for = predict_for
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def _adapt(self, task: Task) -> tuple[Model, np.ndarray | None]:
        return distil(task.model, task), None

    def _follows_inference(self) -> bool:
        return True

    def _read_source(self, Xs: Any, ys: Any, sample_weight: Any, Xt: Any) -> Source:
        self.estimator_ = self._encoding = None
        if self.estimator is None:
            return super()._read_source(Xs, ys, sample_weight, Xt)
        n_rows = validation.count_rows(Xs, "Xs")
        source = self._read_labels(ys, sample_weight, n_rows)
        self._check_against_classes()
        classes = self._trained_classes
        if isinstance(self.estimator, FrozenEstimator):
            self.estimator_ = self.estimator
            if set(known := self.estimator.classes_.tolist()) != set(classes.tolist()):
                raise ValueError(
                    f"ys must hold each of the frozen estimator's classes, {known}, and no other; "
                    f"it has {classes.tolist()}."
                )
        else:
            X = Xs if len(source.rows) == n_rows else take_rows(Xs, source.rows)
            labels = classes[source.codes]
            self.estimator_ = fit_copy(self.estimator, X, labels, source.weights, self._seed)
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(self.estimator_, name):
                setattr(self, name, getattr(self.estimator_, name))
        if sparse.issparse(table := as_table(last_input(self.estimator_, Xs))):
            return Source(as_numbers(table, None), source)
        if table is None or not (encoded := encode(table, source)).shape[1]:
            return Source(logits_of(self.estimator_, Xs, classes), source)
        self._encoding = encoded.encoding
        return Source(encoded, source)

    def _held_out(self, Xs: Any, source: Labelled, sample: Labelled, seed: int) -> Any:
        if self.estimator_ is None:
            return None
        classes = self._trained_classes
        if isinstance(self.estimator_, FrozenEstimator):
            logits = logits_of(self.estimator_, take_rows(Xs, sample.rows), classes)
        else:
            logits = logits_out_of_fold(
                self.estimator, self.estimator_, Xs, source, sample, classes, seed
            )
        self._calibration = fit_calibration(logits, sample)
        proba = self._calibration(logits)
        if not isinstance(self.estimator_, FrozenEstimator):
            # The clones learnt in the sample's shares, and the fitted estimator in the source's.
            drawn = source.take(np.searchsorted(source.rows, sample.rows)).prior
            offset = self._calibration.inverse_temperature * np.log(drawn / source.prior)
            self._calibration = replace(self._calibration, bias=self._calibration.bias + offset)
        return proba

    def _read(self, X: Any, name: str) -> tuple[Matrix, np.ndarray | None]:
        if self.estimator_ is None:
            return super()._read(X, name)
        validation.count_rows(X, name)
        with validation.blaming(name):
            logits = logits_of(self.estimator_, X, self._trained_classes)
            table = as_table(last_input(self.estimator_, X))
            if self._encoding is None and not sparse.issparse(table):  # the logits stand in for it
                return logits, self._calibration(logits)
            return as_numbers(table, self._encoding), self._calibration(logits)

    def _input_names(self, columns: np.ndarray) -> list[Any]:
        if self.estimator_ is not None and getattr(self._encoding, "names", None) is None:
            return columns.tolist()  # its own steps may have changed the columns
        return super()._input_names(columns)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if self.estimator is not None:
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags
