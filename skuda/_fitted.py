"""What a fitted estimator does: predict from plain arrays, and be saved as them."""

from typing import Any

import numpy as np
import torch
from sklearn.exceptions import NotFittedError
from torch import Tensor

from skuda import _validation
from skuda._numerics.compression import Compression
from skuda._numerics.predictor import Predictor, from_plain
from skuda._parameters import one_of
from skuda._torch.device import full_precision

SAVED_FORMAT = 1


class FittedMixin:
    classes_: np.ndarray
    device: str | torch.device
    _columns: np.ndarray  # where in classes_ each of the classifier's outputs belongs
    _compression: dict[str, Any]
    _predictor: dict[str, Any]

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
        Z = self._compress(X)
        with full_precision(Z.device):
            return self._by_class(self._proba(Z))

    def embed(self, X: Any, domain: str = "target") -> np.ndarray:
        """Return the representation that the classifier sees.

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
        Z = self._compress(X)
        with full_precision(Z.device):
            return Predictor(**from_plain(self._predictor, Z.device)).embed(Z, domain).cpu().numpy()

    def _compress(self, X: Any) -> Tensor:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        X = _validation.check_features(self, X, "X")
        device = X.device if isinstance(X, Tensor) else torch.device("cpu")
        with full_precision(device):
            return Compression(**from_plain(self._compression, device))(X, "X", device)

    def _proba(self, Z: Tensor) -> Tensor:
        return Predictor(**from_plain(self._predictor, Z.device)).logits(Z).softmax(1)

    def _by_class(self, by_output: Tensor) -> np.ndarray:
        values = np.zeros((*by_output.shape[:-1], len(self.classes_)), np.float32)
        values[..., self._columns[: by_output.shape[-1]]] = by_output.cpu().numpy()
        return values

    def _as_prior(self, shares: Tensor) -> np.ndarray:
        prior = self._by_class(shares).astype(float)
        return prior / prior.sum()

    def __sklearn_is_fitted__(self) -> bool:
        return "_predictor" in vars(self)

    def __getstate__(self) -> dict[str, Any]:
        # Without scikit-learn's version stamp, which would warn about plain arrays.
        state = {**vars(self), "_saved_format": SAVED_FORMAT}
        if isinstance(self.device, torch.device):
            state["device"] = str(self.device)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if (found := state.pop("_saved_format")) > SAVED_FORMAT:
            raise ValueError(
                f"This model was saved in format {found} by a newer skuda; this one reads up to "
                f"format {SAVED_FORMAT}. Upgrade skuda to open it."
            )
        self.__dict__.update(state)
