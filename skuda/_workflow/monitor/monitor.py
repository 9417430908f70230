"""Keep a deployed model right as batches and late labels arrive."""

import os
import threading
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from skuda._constants import FEWEST_ROWS, POOLED_ROWS, ROWS_OF_A_BATCH
from skuda._core.base import BaseAdapter
from skuda._core.parameters import COUNT, Options, check_share, settings_of
from skuda._core.validation import refuse_ruled_out
from skuda._features.blocks import read_rows
from skuda._features.threads import own_threads
from skuda._inference.infer import infer
from skuda._inference.shift.broken import repaired
from skuda._inference.target import Target
from skuda._model import saving
from skuda._model.repair import Repair
from skuda._workflow.adapt import ending_in, warn_of_new_classes
from skuda._workflow.batch import estimator_in, for_last_step, read_batch
from skuda._workflow.findings import Report
from skuda._workflow.judgement import judge_batch
from skuda._workflow.labels import AMBIGUOUS_KEYS, could_mean_the_index, read_labels
from skuda._workflow.monitor import reports
from skuda._workflow.monitor.experts import Experts, Learnt
from skuda._workflow.monitor.page import as_page
from skuda._workflow.monitor.records import Pool, Record, Stream
from skuda._workflow.report import describe


class _State:
    """It is replaced whole, so a failed call changes nothing and no thread sees a mixture."""

    def __init__(self, given: BaseAdapter, stream: Stream, experts: Experts | None = None) -> None:
        self.given, self.stream = given, stream
        if experts is not None:
            self.experts = experts

    @cached_property
    def experts(self) -> Experts:
        """New labels are learnt when they are first needed, so that many calls cost one fit."""
        with own_threads():
            return Experts.fit(self.given, self.stream)


class Monitor:
    """Keep a deployed model right as batches of rows, and later their labels, arrive.

    It adapts the model to each batch, learns from the labels, and averages its models by how they
    did on labels that they had not yet seen. It needs no source row, and its memory is bounded.

    Parameters
    ----------
    model : fitted estimator, pipeline or search
        As for :func:`adapt`. It is left as it was.
    min_accuracy : float, default=None
        The accuracy below which `alarm` is true. With None there is never an alarm.
    held_batches : int, default=50
        How many of the latest batches can still be labelled. Fewer are held, but at least two, if
        they would take more than 512 MiB.

    Examples
    --------
    >>> from skuda import AdaptedClassifier, Monitor
    >>> from skuda.datasets import load_shifted_digits
    >>> Xs, ys, Xt, yt = load_shifted_digits()
    >>> monitor = Monitor(AdaptedClassifier(random_state=0).fit(Xs, ys, Xs), min_accuracy=0.6)
    >>> batch = monitor.observe(Xt)
    >>> monitor.label(batch, dict(enumerate(yt[:20])))
    >>> float((monitor.predict(Xt) == yt).mean()) > 0.85, monitor.alarm
    (True, False)
    """

    __module__ = "skuda"

    def __init__(
        self, model: Any, min_accuracy: float | None = None, *, held_batches: int = 50
    ) -> None:
        given = estimator_in(model, "Monitor", must_adapt=True)._copy()
        given._check_parameters()
        if min_accuracy is not None:
            check_share(min_accuracy, "min_accuracy")
        if not COUNT.allows(held_batches):
            raise ValueError(f"held_batches must be {COUNT.description}; got {held_batches!r}.")
        self.model, self.min_accuracy = ending_in(model, given), min_accuracy
        self.held_batches, self._writing = held_batches, threading.Lock()
        self._state = _State(given, Stream(given.classes_))

    @property
    def classes_(self) -> np.ndarray:
        """The model's classes and any that labels have added, sorted."""
        return self._state.stream.classes.copy()

    def observe(self, X: Any) -> int:
        """Adapt to a new batch, and report on it.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The batch, as for ``model.predict``.

        Returns
        -------
        int
            The batch's number, which counts from 0. Pass it to `label`.
        """
        target = read_batch(self.model, self._state.given, X, None)
        self._state.given._find_label(target, can_refit=False)
        index = np.array(X.index) if hasattr(getattr(X, "index", None), "isin") else None
        with self._writing, own_threads():
            self._state = self._observed(target, index)
            return self._state.stream.n_batches - 1

    def _observed(self, target: Target, index: np.ndarray | None) -> _State:
        given, stream = self._state.given, self._state.stream
        rows, number = np.arange(target.X.shape[0]), stream.n_batches
        X, plain = read_rows(target.X, rows, "X"), given._explain(target)
        pool = _pooled(Pool(X, target.user_proba), plain.target, stream.pool)
        time = stream.time + min(len(rows) / ROWS_OF_A_BATCH, 1)
        stream = replace(stream, n_batches=number + 1, time=time, pool=pool)

        experts = Experts.fit(given, stream, plain if pool.X is X else None)
        if len(rows) < FEWEST_ROWS and (repair := experts.adapted._model.repair) is not None:
            plain = infer(target.mended(repair))
        unadapted = target.unadapted_at(rows)
        Z, proba = experts(X, unadapted)
        served, serving = np.tensordot(experts.learnt.weights, proba, 1), experts.adapted._copy()
        serving._set_outputs(np.setdiff1d(stream.classes, serving._declared_classes()).tolist())
        serving._n_labels = len(stream.memory)
        serving.source_prior_ = serving._as_prior(target.view.prior)
        found = describe(
            self.model, serving, *judge_batch(serving, plain, served), reports.CONFIDENCE
        )
        found = reports.with_earlier_labels(found, served, stream)
        before = serving._columns[unadapted.argmax(axis=1)]
        record = Record(
            number,
            time,
            Z,
            proba,
            experts.learnt.weights,
            before,
            found,
            index,
            rows[:0],
            found.classes[:0],
        )
        return _State(given, stream.with_batch(record, self.held_batches), experts)

    def label(self, batch: int, yt: Any) -> None:
        """Take labels for a batch that is still held, in any order and in any number of parts.

        Parameters
        ----------
        batch : int
            The number that `observe` returned.
        yt : mapping, Series or sequence
            As for :func:`adapt`. A later label corrects an earlier one, and None in a dict takes
            one back. A label that the model lacks becomes a new class, with a warning.
        """
        with self._writing, own_threads():
            given, stream = self._state.given, self._state.stream
            record = _held(stream, batch)
            index = record.index
            if index is not None:
                import pandas as pd

                index = pd.Index(index)
            rows, labels = read_labels(yt, len(record.Z), stream.classes, index)
            if could_mean_the_index(yt, index):
                raise ValueError(AMBIGUOUS_KEYS)
            judge = given._copy()
            judge._set_outputs(labels)
            prior = judge._prior_by_output(settings_of(given, Options).target_prior, "target_prior")
            if prior is not None:
                refuse_ruled_out(prior[judge._codes(labels)], rows, labels)

            known = dict(zip(record.rows.tolist(), record.labels.tolist(), strict=True))
            for row in yt if isinstance(yt, Mapping) else ():
                known.pop(int(row), None)
            known = dict(sorted((known | dict(zip(rows.tolist(), labels, strict=True))).items()))
            record = replace(
                record,
                rows=np.array(list(known), int),
                labels=np.array(list(known.values())) if known else record.labels[:0],
            )
            if new := sorted(set(labels) - set(stream.classes.tolist())):
                warn_of_new_classes(new)
            self._state = _State(given, stream.with_labels(record, reports.with_own_labels(record)))

    def predict(self, X: Any) -> np.ndarray:
        """Predict a class for any rows, by the model as it is after the latest batch and labels.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Rows, as for ``model.predict``.

        Returns
        -------
        ndarray of shape (n_rows,)
            Labels from `classes_`.
        """
        state = self._state
        return state.stream.classes[self._proba(state, X).argmax(axis=1)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict class probabilities for any rows.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Rows, as for ``model.predict``.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of `classes_`.
        """
        return self._proba(self._state, X)

    def _proba(self, state: _State, X: Any) -> np.ndarray:
        X, user_proba = state.given._read(for_last_step(self.model, X), "X")
        experts = state.experts
        proba = state.given._despite_gaps(lambda X: experts(X, user_proba)[1], X)
        return np.tensordot(experts.learnt.weights, proba, 1)

    def report(self) -> Report:
        """Report on the latest batch, as it was predicted when it was observed.

        Returns
        -------
        Report
            As from :func:`report`, at 90% confidence. The accuracy also draws on how the monitor
            did on earlier labels, and every estimate on any labels of this batch.
        """
        return self._report(self._state.stream)

    def _report(self, stream: Stream) -> Report:
        if not stream.history:
            raise ValueError("The monitor has seen no batch yet. Call observe(X) first.")
        found = stream.history[-1]
        return replace(
            found, advice=reports.advice_for(found, self.min_accuracy, stream) + found.advice
        )

    @property
    def alarm(self) -> bool:
        """Whether the latest batch's accuracy is probably below `min_accuracy`."""
        history = self._state.stream.history
        return bool(history) and reports.is_below(history[-1], self.min_accuracy)

    def history(self) -> Any:
        """Return a table of the latest 500 batches.

        Returns
        -------
        DataFrame
            A row for each batch, by its number: its rows and labels, the accuracy with the ends of
            its interval, the alarm, the explanation, the columns that changed, and each class's
            share with its ends.
        """
        import pandas as pd

        stream = self._state.stream
        rows = [
            reports.as_row(found, self.min_accuracy, stream.classes) for found in stream.history
        ]
        numbers = pd.RangeIndex(stream.n_batches - len(rows), stream.n_batches, name="batch")
        return pd.DataFrame(rows, numbers)

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write the history as one page, which needs no other file and no network.

        Parameters
        ----------
        path : str or path-like
            The file to write.
        """
        stream = self._state.stream
        page = as_page(stream, self._report(stream), self.min_accuracy)
        Path(path).write_text(page, encoding="utf-8", errors="replace")

    def __getstate__(self) -> dict[str, Any]:
        state = self._state
        return {
            "_saved_format": saving.SAVED_FORMAT,
            "parameters": {n: v for n, v in vars(self).items() if not n.startswith("_")},
            "stream": saving.to_plain(state.stream),
            "adapted": state.experts.adapted,
            "learnt": saving.to_plain(state.experts.learnt),
        }

    def __setstate__(self, saved: dict[str, Any]) -> None:
        saved = saving.upgraded(saved)
        vars(self).update(saved["parameters"], _writing=threading.Lock())
        given = estimator_in(self.model, "Monitor", must_adapt=True)
        stream = saving.from_plain(saved["stream"], Stream)
        learnt = saving.from_plain(saved["learnt"], Learnt)
        self._state = _State(
            given, stream, Experts(stream.classes, given, saved["adapted"], learnt)
        )


def _pooled(batch: Pool, target: Target, earlier: Pool | None) -> Pool:
    """Top up a small batch with the rows before it, as far as those have the same units."""
    latest = batch.topped_up(earlier, FEWEST_ROWS)
    if latest is not batch:  # its own rows are too few to show their units
        joined = Target(latest.X, target.source, target.original.summary, latest.user_proba)
        target = repaired(joined, may_denoise=False)
    rescaled = (target.repair or Repair()).rescaled
    is_alike = earlier is not None and earlier.rescaled == rescaled
    return replace(batch.topped_up(earlier, POOLED_ROWS) if is_alike else latest, rescaled=rescaled)


def _held(stream: Stream, batch: Any) -> Record:
    if not isinstance(batch, Integral) or not 0 <= int(batch) < stream.n_batches:
        raise ValueError(
            f"batch must be a number that observe returned; got {batch!r}, after "
            f"{stream.n_batches} batches."
        )
    if int(batch) < (oldest := stream.records[0].number):
        raise ValueError(
            f"Batch {batch} is no longer held, so its labels cannot be used; the oldest is "
            f"{oldest}. For labels that come so late, raise held_batches."
        )
    return stream.records[int(batch) - oldest]
