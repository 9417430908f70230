"""What a fitted estimator does: predict from plain arrays, and be saved as them."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_array

from skuda._core import validation
from skuda._core.parameters import one_of
from skuda._features.arrays import Matrix, to_host
from skuda._features.blocks import GapError, read_rows, require_finite
from skuda._features.encoding import Encoding
from skuda._features.frames import in_order, is_frame
from skuda._features.views import SourceView
from skuda._inference.source.summary import Summary
from skuda._model import saving
from skuda._model.model import Model


class FittedMixin:
    """The attributes annotated here or in a subclass as `name_` or `_name` are the fitted state."""

    classes_: np.ndarray
    n_features_in_: int
    feature_names_in_: np.ndarray
    source_prior_: np.ndarray
    target_prior_: np.ndarray
    class_imbalance_: float
    target_proba_: np.ndarray
    target_agreement_: float
    history_: list[dict[str, Any]]
    n_iter_: int
    _column_numbers: np.ndarray
    _source_classes: np.ndarray
    _trained_classes: np.ndarray  # those of them with any weight, which are the first outputs
    _columns: np.ndarray  # where in classes_ each of the model's outputs belongs
    _n_labels: int  # of the target, that it was adapted with
    _seed: int
    _encoding: Encoding | None  # None where the source is numbers without gaps
    _model: Model
    _summary: Summary | None  # None in a model of format 1
    _own_view: SourceView | None  # None where the method sees what the inference sees

    def predict(self, X: Any) -> np.ndarray:
        """Predict a class for each row of the target domain, seen in `fit` or not.

        Parameters
        ----------
        X : array-like, sparse matrix or tensor of shape (n_rows, n_features)
            Target features.

        Returns
        -------
        ndarray of shape (n_rows,)
            Labels from `classes_`.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict class probabilities for each row of the target domain.

        Parameters
        ----------
        X : array-like, sparse matrix or tensor of shape (n_rows, n_features)
            Target features. A tensor is processed on its own device, all else on the CPU.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            float32 probabilities, in the order of `classes_`.
        """
        self._require_fit()
        X, user_proba = self._read(X, "X")
        return self._by_class(self._despite_gaps(lambda X: self._proba(X, user_proba, "X"), X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on labelled rows of the target domain.

        Parameters
        ----------
        X : array-like, sparse matrix or tensor of shape (n_rows, n_features)
            Target features.
        y : array-like or tensor of shape (n_rows,)
            Their true labels.
        sample_weight : array-like or tensor of shape (n_rows,), default=None
            Relative weights of the rows.

        Returns
        -------
        float
            The share of the rows that `predict` gets right.
        """
        return accuracy_score(to_host(y), self.predict(X), sample_weight=to_host(sample_weight))

    def embed(self, X: Any, domain: str = "target") -> np.ndarray:
        """Return the representation that the method's own classifier sees.

        Parameters
        ----------
        X : array-like, sparse matrix or tensor of shape (n_rows, n_features)
            Features.
        domain : {"target", "source"}, default="target"
            The domain that the rows come from, as each may have its own encoder.

        Returns
        -------
        ndarray of shape (n_rows, n_dimensions)
            The rows' embeddings.
        """
        if not one_of("source", "target").allows(domain):
            raise ValueError(f"domain must be 'source' or 'target'; got {domain!r}.")
        self._require_fit()
        model = self._model if domain == "target" else replace(self._model, repair=None)
        Z = self._despite_gaps(lambda X: model.features(X, "X"), self._read(X, "X")[0])
        return Z if model.network is None else model.network.embed(Z, domain)

    @property
    def encodings_(self) -> dict[Any, str]:
        """What is done with each column, by its name or its position."""
        self._require_fit()
        if self._encoding is None:
            said = dict.fromkeys(range(getattr(self, "n_features_in_", 0)), "number")
        else:
            said = self._encoding.describe()
        return dict(zip(self._input_names(np.array(list(said), int)), said.values(), strict=True))

    def _input_names(self, columns: np.ndarray) -> list[Any]:
        names = getattr(self._encoding, "names", None)
        names = getattr(self, "feature_names_in_", None) if names is None else names
        return (columns if names is None else names[columns]).tolist()

    def _origins(self, columns: np.ndarray) -> np.ndarray:
        """Return the input column behind each encoded one."""
        return columns if self._encoding is None else self._encoding.origins[columns]

    def _in_order(self, X: Any) -> Any:
        return in_order(
            X, getattr(self, "feature_names_in_", getattr(self, "_column_numbers", None))
        )

    def _read(self, X: Any, name: str) -> tuple[Matrix, np.ndarray | None]:
        """Return the rows as numbers and, if a user's classifier is adapted, its probabilities."""
        if self._encoding is None:
            return validation.check_features(self, X, name), None
        if self._encoding.numbers is None:
            return self._encoding(validation.check_features(self, X, name)), None
        validation.count_rows(X, name)
        with validation.blaming(name):
            X = X if is_frame(X) else check_array(X, dtype=None, ensure_all_finite=False)
            validation.check_columns(self, X, reset=False)
            return self._encoding(X), None

    def _as_numbers(self, X: Any, name: str) -> Matrix:
        X = self._checked(self._read(X, name)[0], name)
        return read_rows(X, np.arange(X.shape[0]), name)

    def _despite_gaps[Result](self, function: Callable[[Matrix], Result], X: Matrix) -> Result:
        """Call the function on the rows or, if they prove to have gaps, on the rows filled."""
        try:
            return function(X)
        except GapError:
            if self._summary is None or (marginals := self._summary.marginals) is None:
                raise
        medians = marginals.medians
        return function(Encoding(medians, np.zeros(len(medians)), np.empty(0, int))(X))

    def _checked(self, X: Matrix, name: str) -> Matrix:
        """Return the rows with any gaps filled, and refuse infinite values."""
        return self._despite_gaps(lambda X: require_finite(X, name), X)

    def _proba(
        self,
        X: Matrix,
        user_proba: np.ndarray | None,
        name: str,
        device: Any = None,
        progress: str | None = None,
    ) -> np.ndarray:
        return self._model.predict_proba(X, name, user_proba, device, progress)

    def _by_class(self, by_output: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        if np.array_equal(self._columns[: by_output.shape[-1]], np.arange(len(self.classes_))):
            return np.asarray(by_output, dtype)
        values: np.ndarray = np.zeros((*by_output.shape[:-1], len(self.classes_)), dtype)
        values[..., self._columns[: by_output.shape[-1]]] = by_output
        return values

    def _as_prior(self, prior: np.ndarray) -> np.ndarray:
        prior = self._by_class(prior).astype(float)
        return prior / prior.sum()

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def _copy(self) -> Self:
        """Return a copy that shares the fitted parts, which nothing changes in place."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def _parameters(self) -> dict[str, Any]:
        """Return all but the fitted state: the parameters, and whatever a user has attached."""
        fitted = _fitted_types(type(self))
        return {name: value for name, value in vars(self).items() if name not in fitted}

    def __getstate__(self) -> dict[str, Any]:
        # Without scikit-learn's version stamp, which would warn about plain arrays.
        parameters, present = self._parameters(), vars(self)
        if type(parameters.get("device")).__module__ == "torch":
            parameters["device"] = str(parameters["device"])
        names = [name for name in _fitted_types(type(self)) if name in present]
        fitted = {name: saving.to_plain(present[name]) for name in names}
        return {"_saved_format": saving.SAVED_FORMAT, "parameters": parameters, "fitted": fitted}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state, types = saving.upgraded(state), _fitted_types(type(self))
        # A parameter that is newer than the file gets its default.
        for name, parameter in inspect.signature(type(self)).parameters.items():
            if parameter.default is not parameter.empty:
                setattr(self, name, parameter.default)
        vars(self).update(state["parameters"])
        for name, saved in state["fitted"].items():
            setattr(self, name, saving.from_plain(saved, types.get(name)))


def _fitted_types(cls: type) -> dict[str, Any]:
    declared: dict[str, Any] = {}
    for parent in cls.__mro__:
        if issubclass(parent, FittedMixin):
            declared |= inspect.get_annotations(parent)
    return {
        name: kind
        for name, kind in declared.items()
        if (name.endswith("_") or name.startswith("_")) and not hasattr(cls, name)
    }
