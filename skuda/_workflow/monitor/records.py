"""What a monitor keeps of its batches and their labels, and for how long."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from skuda import _constants as c
from skuda._features.arrays import Matrix, one_hot
from skuda._inference.intervals.quantities import Predictions
from skuda._inference.labels.sampling_bias import evidence_of_choice, look_random
from skuda._workflow.findings import Report

EXPERTS = "given", "adapted", "corrected", "kernel", "forest", "centred"


@dataclass(frozen=True)
class Pool:
    """The latest rows, as the model reads them. They end with the latest batch."""

    X: Matrix
    user_proba: np.ndarray | None
    rescaled: tuple[int, ...] = ()  # the columns that the latest rows have in another unit

    def topped_up(self, earlier: Self | None, size: int) -> Self:
        """Put the last of the earlier rows before these, until there are so many."""
        lacking = size - self.X.shape[0]
        if earlier is None or lacking <= 0:
            return self

        def joined(old: Any, new: Any) -> Any:
            if sparse.issparse(old) or sparse.issparse(new):
                return sparse.vstack(
                    [sparse.csr_array(old[-lacking:]), sparse.csr_array(new)], "csr"
                )
            return None if new is None else np.vstack([old[-lacking:], new])

        X, user_proba = joined(earlier.X, self.X), joined(earlier.user_proba, self.user_proba)
        return replace(self, X=X, user_proba=user_proba)


@dataclass(frozen=True)
class Record:
    """A batch that can still be labelled. All but the labels is from when it was observed."""

    number: int
    time: float
    Z: np.ndarray  # its rows as the experts that learn from labels see them
    proba: np.ndarray  # by expert, row and class
    weights: np.ndarray  # of the experts
    unadapted: np.ndarray  # the source model's classes
    report: Report
    index: np.ndarray | None  # of a frame
    rows: np.ndarray  # that have a label
    labels: np.ndarray

    @property
    def served(self) -> np.ndarray:
        return np.tensordot(self.weights, self.proba, 1)

    @property
    def said(self) -> Predictions:
        return Predictions(self.served.argmax(axis=1), self.unadapted)


@dataclass(frozen=True, eq=False)
class Labelled:
    """A batch's labelled rows, and how the experts did on them before they knew."""

    number: int
    time: float
    Z: np.ndarray
    labels: np.ndarray
    center: np.ndarray  # of the whole batch
    classes: np.ndarray
    residuals: np.ndarray  # of the adapted model, by row and class
    errors: np.ndarray  # the mean product of each two experts' residuals
    surprise: float  # the share of hits, less the mean confidence
    choice: float  # the log-likelihood ratio that the rows were chosen by their outcome
    is_random: bool

    @classmethod
    def of(cls, record: Record) -> Self:
        rows, own = record.rows, record.report.classes
        classes = np.union1d(own, record.labels)
        codes, served = classes.searchsorted(record.labels), in_classes(record.served, own, classes)
        kept = slice(None, None, 1 + (len(rows) - 1) // c.REMEMBERED_LABELS)
        proba = in_classes(record.proba[:, rows[kept]], own, classes)
        residuals = one_hot(codes[kept], len(classes)) - proba
        flat, is_whole = residuals.reshape(len(EXPERTS), -1), len(rows) > c.NEARLY_ALL * len(served)
        choice = evidence_of_choice(served, np.ones(len(served)), rows, codes, c.MISLED)
        return cls(
            record.number,
            record.time,
            record.Z[rows[kept]],
            record.labels[kept],
            record.Z.mean(axis=0),
            classes,
            residuals[EXPERTS.index("adapted")].copy(),
            flat @ flat.T / len(proba[0]),
            float(np.mean((served[rows].argmax(axis=1) == codes) - served[rows].max(axis=1))),
            -np.inf if is_whole else choice,
            is_whole or look_random(served, rows),
        )


@dataclass(frozen=True)
class Stream:
    """Everything that a monitor knows. Each part lists the oldest first, and never changes."""

    classes: np.ndarray
    n_batches: int = 0
    time: float = 0  # in batches, of which a small one counts for less
    pool: Pool | None = None
    records: tuple[Record, ...] = ()
    memory: tuple[Labelled, ...] = ()
    history: tuple[Report, ...] = ()

    def with_batch(self, record: Record, most_held: int) -> Self:
        records = (*self.records, record)[-most_held:]
        sizes = np.cumsum([each.Z.size + each.proba.size for each in reversed(records)])
        n_held = max(int(np.sum(sizes <= c.HELD_VALUES)), 2)
        history = (*self.history, record.report)[-max(c.HISTORY_BATCHES, most_held) :]
        return replace(self, records=records[-n_held:], history=history)

    def with_labels(self, record: Record, report: Report) -> Self:
        """Take a held batch with all the labels that it now has."""
        memory = [each for each in self.memory if each.number != record.number]
        memory += [Labelled.of(record)] if len(record.rows) else []
        memory.sort(key=lambda each: each.number)
        newer = np.cumsum([0, *(len(each.labels) for each in reversed(memory))])[:-1]
        memory = memory[len(memory) - int(np.sum(newer < c.REMEMBERED_LABELS)) :]
        history = list(self.history)
        history[record.number - self.n_batches] = report
        return replace(
            self,
            classes=np.union1d(self.classes, record.labels),
            records=tuple(record if r.number == record.number else r for r in self.records),
            memory=tuple(memory),
            history=tuple(history),
        )

    def fair_labels(self) -> list[Labelled]:
        """Leave out labels that were chosen by their outcome, which tends to be a habit."""
        ratios = np.array([each.choice for each in self.memory]).clip(-5, 5)
        recent = [ratios[max(n - 2, 0) : n + 1].sum() for n in range(len(ratios))]
        is_fair = np.maximum(ratios, recent) + np.log(c.BY_OUTCOME) < 0
        return [each for each, fair in zip(self.memory, is_fair, strict=True) if fair]


def in_classes(values: np.ndarray, own: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return values by class with a column for each of more classes."""
    if len(own) == len(classes):
        return values
    wider = np.zeros((*values.shape[:-1], len(classes)), np.float32)
    wider[..., classes.searchsorted(own)] = values
    return wider
