"""Measure a model on a batch, from the labels of rows that are drawn at random."""

import zlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from skuda._core.machine import draw_seed
from skuda._core.parameters import COUNT_OR_ZERO, check_share
from skuda._features.arrays import one_hot
from skuda._features.threads import own_threads
from skuda._inference.intervals.quantities import QUANTITIES, Predictions
from skuda._inference.intervals.survey import Design, Survey
from skuda._workflow.advice import advise_on_audit
from skuda._workflow.batch import estimator_in, read_batch
from skuda._workflow.findings import Report, as_fields, listed
from skuda._workflow.judgement import judge_batch
from skuda._workflow.labels import read_labels
from skuda._workflow.report import adding_up, describe, shares_differ

MOST_DRAWN = 10_000  # only for these rows is the unadapted model run


class Audit:
    """Measure a model on a batch, with intervals that hold under any shift.

    It draws rows with known probabilities, and a person labels them. It keeps the model's
    predictions, but neither the model nor the rows, and can be pickled at any point.

    An audit speaks of the model as it was given. If you go on to :func:`adapt` with the audit's
    labels, start a new audit of the new model, which will draw other rows.

    Parameters
    ----------
    model : fitted estimator, pipeline or search
        As for :func:`report`.
    Xt : array-like of shape (n_rows, n_features)
        The batch, as for ``model.predict``.
    random_state : int, RandomState or None, default=None
        An integer draws the same rows again for the same model and batch.

    Examples
    --------
    >>> from skuda import AdaptedClassifier, Audit
    >>> from skuda.datasets import load_shifted_digits
    >>> Xs, ys, Xt, yt = load_shifted_digits()
    >>> model = AdaptedClassifier(random_state=0).fit(Xs, ys, Xt)
    >>> audit = Audit(model, Xt, random_state=0)
    >>> audit.label({row: yt[row] for row in audit.draw(200)})
    >>> low, high = audit.report().accuracy_interval
    >>> high - low < 0.1
    True
    """

    __module__ = "skuda"

    def __init__(self, model: Any, Xt: Any, random_state: Any = None) -> None:
        estimator, seed = estimator_in(model, "Audit", must_adapt=False), draw_seed(random_state)
        target = read_batch(model, estimator, Xt, None)
        with own_threads():
            judged = judge_batch(estimator, estimator._explain(target))
            self._unlabelled = describe(model, estimator, *judged, confidence=0.9)
        proba = estimator._by_class(estimator._proba(target.X, target.known_for_all(), "Xt"))
        predicted, self._source_size = proba.argmax(axis=1), target.summary.size
        # A model that has learnt one audit's rows must not be judged on them again.
        rng = np.random.default_rng([seed, estimator._n_labels, zlib.crc32(predicted.astype("i2"))])
        self._design = Design.of(proba.max(axis=1), rng)
        self._order = self._design.first(min(len(proba), MOST_DRAWN))
        self._said = Predictions(predicted, np.full(len(proba), -1))
        unadapted = target.unadapted_at(self._order).argmax(axis=1)
        self._said.unadapted[self._order] = estimator._columns[unadapted]
        self._index = index if hasattr(index := getattr(Xt, "index", None), "isin") else None
        self._drawn = np.empty(0, int)
        self._labels: dict[int, Any] = {}

    def draw(self, n: int) -> np.ndarray:
        """Draw more rows to label.

        Parameters
        ----------
        n : int
            How many. You get fewer if fewer are left. The limit is 10,000 in all.

        Returns
        -------
        ndarray of shape (n,)
            Positions in `Xt` that have not been drawn before.
        """
        if not COUNT_OR_ZERO.allows(n):
            raise ValueError(f"n must be {COUNT_OR_ZERO.description}; got {n!r}.")
        if min((done := len(self._drawn)) + n, self._unlabelled.n_rows) > MOST_DRAWN:
            raise ValueError(
                f"An audit draws at most {MOST_DRAWN:,} rows, which give the accuracy within a "
                f"point; this would make it {done + n:,}."
            )
        self._drawn = self._order[: done + n]
        return self._drawn[done:].copy()

    def label(self, yt: Any) -> None:
        """Take labels of drawn rows, at once or in parts. A later label corrects an earlier one.

        Parameters
        ----------
        yt : mapping or Series
            Labels by a row's position, or by the index of `Xt`. Give None for a row that cannot be
            labelled. The intervals then allow for any class that it may have.
        """
        found = self._unlabelled
        rows, labels = read_labels(yt, found.n_rows, found.classes, self._index)
        named = np.array(list(yt), int) if isinstance(yt, Mapping) else rows
        if (strangers := np.setdiff1d(named, self._drawn)).size:
            raise ValueError(
                f"The audit did not draw row {listed(strangers, 'or')}, and only rows drawn at "
                "random can count. Label the positions that draw returned, and pass other labels "
                "to report or adapt."
            )
        for row in named.tolist():
            self._labels.pop(row, None)
        self._labels.update(zip(rows.tolist(), labels, strict=True))

    def report(self, confidence: float = 0.9) -> Report:
        """Estimate the accuracy, the gain, and each class's share, precision and recall.

        Parameters
        ----------
        confidence : float, default=0.9
            How often each interval holds the truth, over the draws that could have been made.

        Returns
        -------
        Report
            As from :func:`report`. What it says of the features does not depend on the labels.
        """
        check_share(confidence, "confidence")
        found, codes = self._unlabelled, self._codes()
        n_classes = len(found.classes)
        survey = Survey(self._design, self._drawn, one_hot(codes, n_classes + 1), self._said)
        estimates = {name: survey.estimate(name, confidence) for name in QUANTITIES}
        estimates["shares"] = adding_up(*estimates["shares"])
        fields = as_fields(estimates, np.arange(n_classes))
        moved = shares_differ(
            lambda level: survey.estimate("shares", level),
            found.source_shares,
            found.n_rows,
            self._source_size,
        )
        if found.explanation in ("none", "label shift"):
            fields["explanation"] = "label shift" if moved else "none"
        found = replace(
            found,
            n_labels=len(self._labels),
            confidence=confidence,
            audited=True,
            shares_moved=moved,
            **fields,
        )
        strangers = sorted(set(self._labels.values()) - set(found.classes.tolist()))
        return replace(
            found, advice=advise_on_audit(found, self._unlabelled, len(self._drawn), strangers)
        )

    def threshold(self, accuracy: float, confidence: float = 0.9) -> float | None:
        """Return the confidence from which the model's predictions are certified to be accurate.

        Parameters
        ----------
        accuracy : float
            The share that must be right, such as 0.95.
        confidence : float, default=0.9
            The least probability that the certificate is true.

        Returns
        -------
        float or None
            The batch's rows with ``predict_proba(Xt).max(axis=1) >= threshold`` are at least that
            accurate as a whole. None if the labels certify no threshold.
        """
        check_share(accuracy, "accuracy")
        check_share(confidence, "confidence")
        right = np.zeros(self._unlabelled.n_rows, bool)
        right[self._drawn] = self._codes() == self._said.adapted[self._drawn]
        return self._design.threshold(len(self._drawn), right, accuracy, 1 - confidence)

    def _codes(self) -> np.ndarray:
        """Return each drawn row's class: one past the last if the model lacks it, -1 if unknown."""
        if not self._labels:
            raise ValueError(
                "The audit has no labels yet. Call rows = audit.draw(100), and then "
                "audit.label(dict(zip(rows, labels)))."
            )
        classes = self._unlabelled.classes.tolist()
        codes = {None: -1} | {label: code for code, label in enumerate(classes)}
        labels = map(self._labels.get, self._drawn.tolist())
        return np.array([codes.get(label, len(classes)) for label in labels])
