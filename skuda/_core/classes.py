"""Keep `classes_` in step with a model's outputs: the source's, the open set's, and new ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from skuda._core import validation
from skuda._core.fitted import FittedMixin
from skuda._core.parameters import Options, settings_of
from skuda._features.samples import Labelled

MAX_CLASSES = 5000


class ClassesMixin(FittedMixin):
    def _read_labels(self, ys: Any, sample_weight: Any, n_rows: int) -> Labelled:
        """Set the classes, and return the rows that have any weight."""
        labels = validation.check_source_labels(ys, n_rows)
        weights = np.ones(n_rows, np.float32)
        if sample_weight is not None:
            weights = validation.check_weights(sample_weight, "sample_weight", n_rows, "row")
        rows = np.flatnonzero(weights)
        self._source_classes = np.unique(labels)
        numbers = self._source_classes.searchsorted(labels)[rows]  # text is slow to sort
        present, codes = np.unique(numbers, return_inverse=True)
        trained = self._source_classes[present]
        if len(trained) < 2:
            raise ValueError("ys has only one class with any weight; at least two are needed.")
        if len(trained) > MAX_CLASSES:
            raise ValueError(f"ys has {len(trained):,} classes; the limit is {MAX_CLASSES:,}.")
        self._trained_classes = trained
        self._set_outputs([])
        return Labelled(rows, codes, weights[rows])

    def _set_outputs(self, target_labels: Sequence[Any]) -> list[Any]:
        """Set `classes_` and each output's column in it. Return the labels that are new to it."""
        self.classes_, outputs = self._declared_classes(), self._trained_classes.tolist()
        if (unknown := settings_of(self, Options).unknown_label) is not None:
            outputs.append(unknown)
        if new := sorted(set(target_labels) - set(outputs)):
            self.classes_ = np.union1d(self.classes_, new)
        self._columns = np.searchsorted(self.classes_, outputs + new)
        return new

    def _declared_classes(self) -> np.ndarray:
        """Return the classes that parameters refer to: the source's, and the open set's."""
        if (unknown := settings_of(self, Options).unknown_label) is None:
            return self._source_classes
        return validation.add_unknown_label(self._source_classes, unknown)

    def _prior_by_output(self, prior: Any, name: str) -> np.ndarray | None:
        if prior is None:
            return None
        declared, by_class = self._declared_classes(), np.zeros(len(self.classes_), np.float32)
        by_class[np.isin(self.classes_, declared)] = validation.check_prior(prior, name, declared)
        prior = by_class[self._columns]
        if prior.sum() < 0.9999:
            raise ValueError(f"{name} gives a share to a class whose rows all have zero weight.")
        return prior

    def _codes(self, labels: Sequence[Any]) -> np.ndarray:
        outputs = {label: n for n, label in enumerate(self.classes_[self._columns].tolist())}
        return np.array([outputs[label] for label in labels], int)
