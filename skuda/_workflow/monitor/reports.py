"""Bring the labels into a batch's report: those of earlier batches, and then its own."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from skuda import _constants as c
from skuda._features.arrays import one_hot, widened
from skuda._inference.intervals.estimate import (
    SIDES,
    Estimate,
    Evidence,
    angle,
    from_angle,
    sharing_drift,
)
from skuda._inference.intervals.quantities import QUANTITIES, as_rate, known_part, rate_among
from skuda._workflow.findings import Report, as_fields
from skuda._workflow.monitor.records import Labelled, Record, Stream, in_classes
from skuda._workflow.report import adding_up

CONFIDENCE = 0.9
Z_SCORE = ndtri((1 + CONFIDENCE) / 2)


def with_earlier_labels(found: Report, served: np.ndarray, stream: Stream) -> Report:
    """Correct the accuracy by how the monitor did on labels that it had not yet seen."""
    if not (memory := stream.fair_labels()):
        return found
    surprises, sizes, ages = np.array(
        [(each.surprise, len(each.labels), stream.time - each.time) for each in memory]
    ).T
    confidence = float(served.max(axis=1).mean())
    variance = max(confidence * (1 - confidence), 0.05)
    # A batch's own surprise strays from the lasting one, however many labels it has.
    worth = 0.5 ** (ages / c.SURPRISE_HALF_LIFE) / (1 / sizes + c.BATCH_SPREAD**2 / variance)
    n_labels = worth.sum() + c.SURPRISE_LABELS
    accuracy = confidence + worth @ surprises / n_labels
    scatter = np.square(surprises - accuracy + confidence) - variance / sizes
    spread = max(np.sqrt(worth) @ scatter / (np.sqrt(worth).sum() + 1), 0) / (4 * variance)
    error = np.sqrt(c.BATCH_SPREAD**2 + spread + (1 / n_labels + 1 / found.n_rows) / 4)
    ends = from_angle(angle(accuracy) + SIDES * Z_SCORE * error)
    heeded = worth.sum() / (worth.sum() + c.LABELS_HALVE / 2)
    unaided = np.array([found.accuracy, *found.accuracy_interval])
    value, *interval = (
        unaided + heeded * (np.r_[np.clip(accuracy, 0, 1), ends] - unaided)
    ).tolist()
    return replace(found, accuracy=value, accuracy_interval=tuple(interval))


def with_own_labels(record: Record) -> Report:
    """Count the labelled rows as known, and let them speak for the others."""
    found, rows = record.report, record.rows
    if not len(rows):
        return found
    labelled, n_classes, said = Labelled.of(record), len(found.classes), record.said
    codes = np.where(
        np.isin(record.labels, found.classes), found.classes.searchsorted(record.labels), n_classes
    )
    truth, belief = one_hot(codes, n_classes + 1), widened(record.served, n_classes + 1)
    is_open = ~np.isin(np.arange(found.n_rows), rows)
    is_fair = labelled.choice + np.log(c.BY_OUTCOME) < 0
    estimates = {}
    for name in QUANTITIES:
        members, outcomes = as_rate(name, said, belief)
        n_open = rate_among(is_open.astype(float), members, outcomes)[1]
        seen, n_seen = rate_among(np.ones(len(rows)), *as_rate(name, said[rows], truth))
        before = np.nan_to_num(
            np.c_[getattr(found, name), np.reshape(getattr(found, f"{name}_interval"), (-1, 2))]
        )
        before = np.pad(before, ((0, len(seen) - len(before)), (0, 0)))
        if name == "gain":
            before = (1 + before / (members.mean() + 1e-9)) / 2
        estimates[name] = Estimate(
            *known_part(name, seen, n_seen, n_open, found.n_rows),
            before[:, 0],
            before[:, 1:],
            chance=0 * seen,
            exposure=0,
            meta_features={},
            evidence=Evidence.of(seen, n_seen * is_fair * labelled.is_random, n_open, True),
        )
    values = {
        name: (e.value({}), e.interval({}, CONFIDENCE))
        for name, e in sharing_drift(estimates, {}).items()
    }
    values["shares"] = adding_up(*values["shares"])
    return replace(found, n_labels=len(rows), **as_fields(values, np.arange(n_classes)))


def is_below(found: Report, least: float | None) -> bool:
    """Tell whether the accuracy is probably below this, taking its interval for a normal law's."""
    if least is None:
        return False
    error = (found.accuracy_interval[1] - found.accuracy) / Z_SCORE + 1e-9
    return bool(ndtr((least - found.accuracy) / error) > c.ALARM_PROBABILITY)


def advice_for(found: Report, least: float | None, stream: Stream) -> list[str]:
    advice, has_labels = (
        [],
        any(stream.time - each.time < 2 * c.SURPRISE_HALF_LIFE for each in stream.memory),
    )
    if least is not None and is_below(found, least):
        advice.append(
            f"The accuracy is probably below {100 * least:g}%. Have a person check the "
            "predictions, and label more rows of the latest batch, from which the monitor learns."
        )
    if stream.memory and stream.memory[-1] not in stream.fair_labels():
        advice.append(
            "The latest labels look chosen by their outcome, so the monitor learns little from "
            "them. Label rows drawn at random."
        )
    elif not has_labels and found.features_moved:
        advice.append(
            f"Label {c.LABELS_HALVE} rows of each batch at random, and pass them to monitor.label. "
            "Only labels can show that what the classes mean has changed."
        )
    return advice


def as_row(found: Report, least: float | None, classes: np.ndarray) -> dict[str, Any]:
    row = {
        "rows": found.n_rows,
        "labels": found.n_labels,
        "accuracy": found.accuracy,
        "accuracy_low": found.accuracy_interval[0],
        "accuracy_high": found.accuracy_interval[1],
        "alarm": is_below(found, least),
        "explanation": found.explanation,
        "changed_columns": list(found.broken_columns | found.moved_columns),
    }
    shares = in_classes(np.c_[found.shares, found.shares_interval].T, found.classes, classes)
    for name, values in zip(classes.tolist(), shares.T.tolist(), strict=True):
        row |= zip((f"share{end}[{name}]" for end in ("", "_low", "_high")), values, strict=True)
    return row
