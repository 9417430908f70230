"""Plain advice on a batch, where the evidence calls for it."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from skuda import _constants as c
from skuda._core.base import BaseAdapter
from skuda._core.tables import NAMES_THE_DOMAIN
from skuda._inference.infer import Inference, infer
from skuda._inference.intervals.batch import Batch
from skuda._inference.intervals.estimate import Estimate
from skuda._inference.intervals.weights import SPREADS
from skuda._inference.open_set import find_unknown
from skuda._workflow.findings import Report, listed, one_line


def advise(
    found: Report,
    estimator: BaseAdapter,
    batch: Batch,
    shifts: np.ndarray,
    spreads: np.ndarray,
) -> list[str]:
    plain, inference, target, advice = batch.plain, batch.inference, batch.inference.target, []
    shifted, source_shares = target.original.shift.certainty > 0, target.view.prior
    if found.broken_columns:
        advice.append("Check how the batch was made, and mend the columns named above there.")
    left_out = {} if estimator._encoding is None else estimator._encoding.left_out
    columns = np.array([n for n, reason in left_out.items() if reason == NAMES_THE_DOMAIN], int)
    if unused := estimator._input_names(columns):
        advice.append(
            f"The model does without column {listed(unused, 'and')}, whose values were all but "
            "entirely new in the target that fit saw."
        )
    raw = (abs(shifts) > c.RAW_COLUMN) | (abs(np.log(spreads)) > np.log(c.RAW_COLUMN))
    if shifted and raw.sum() > np.count_nonzero(target.view.variances) / 2:
        advice.append(
            "Most columns are on another scale than in the source. Check that the batch went "
            "through the same preprocessing."
        )

    vanished = batch.estimates["shares"].rate[: len(source_shares)] < c.VANISHED * source_shares
    vanished &= source_shares * target.X.shape[0] >= c.ANCHOR_ROWS
    if vanished.any():
        hidden = " Moved features can also hide a class: look for its rows." * shifted
        names = listed(estimator._trained_classes[vanished], "or")
        advice.append(f"Hardly a row seems to be of class {names}.{hidden}")

    if strangers := sorted(set(target.labels) - set(estimator.classes_.tolist())):
        advice.append(_on_new_classes(strangers))
    elif (
        estimator._model.n_outputs == len(source_shares) and (unknown := _unexplained(plain)).any()
    ):
        advice.append(
            f"About {target.mean(unknown):.0%} of the rows are unlike any class. Label a few, or "
            "set unknown_label to have them set aside."
        )

    agreement = np.mean(inference.experts.argmax(axis=2) == inference.proba.argmax(axis=1))
    if agreement < c.LOW_AGREEMENT and len(target.labelled) < c.USEFUL_LABELS:
        advice.append(
            f"Different ways of adapting disagree on {1 - agreement:.0%} of the rows, so a whole "
            "group of rows may have the wrong class."
        )
    return advice


def next_steps(found: Report, estimator: BaseAdapter, batch: Batch) -> list[str]:
    inference, accuracy, advice = batch.inference, batch.estimates["accuracy"], []
    shifted = inference.target.original.shift.certainty > 0
    if (lost := inference.accuracy - accuracy.rate.item()) > c.USEFUL_GAIN:
        means = "adapt(model, Xt)" if estimator._follows_inference() else "AdaptedClassifier"
        advice.append(f"{means} would probably gain about {100 * lost:.0f} points on this batch.")
    if getattr(estimator, "predict_for", None) == "accuracy":
        advice += _on_lost_recall(estimator, batch, batch.estimates["recall"])

    unaided = replace(accuracy, evidence=replace(accuracy.evidence, size=np.zeros(1)))
    advice += _on_concept_drift(
        found, unaided.interval(SPREADS["accuracy"], found.confidence)[0, 0]
    )
    if inference.label_bias > 0.5:
        advice.append(
            "The labels look chosen by their outcome, so they count only for their own rows."
        )
    if (
        shifted
        and estimator._follows_inference()
        and found.n_labels < min(c.USEFUL_LABELS, found.n_rows)
    ):
        advice.append(
            f"To improve the model, label suggest_rows(model, Xt, {c.USEFUL_LABELS}) and pass the "
            "labels to adapt and to report."
        )
    if np.ptp(found.accuracy_interval) > c.SETTLED_WIDTH:
        advice.append(
            f"To measure the accuracy within about {50 * c.SETTLED_WIDTH:.0f} points, label "
            f"Audit(model, Xt).draw({_labels_to_settle(found)})."
        )
    return advice


def advise_on_audit(
    found: Report, unaided: Report, n_drawn: int, strangers: list[Any]
) -> list[str]:
    """`unaided` is the report without labels."""
    advice = _on_concept_drift(found, unaided.accuracy_interval[0])
    if strangers:
        advice.append(_on_new_classes(strangers))
    if n_drawn > found.n_labels:
        advice.append(
            f"{n_drawn - found.n_labels} of the {n_drawn} drawn rows have no label. The ranges "
            "allow for any class that they may have, so labelling them would narrow the ranges."
        )
    elif np.ptp(found.accuracy_interval) > c.SETTLED_WIDTH:
        advice.append(
            f"To measure the accuracy within about {50 * c.SETTLED_WIDTH:.0f} points, label "
            f"audit.draw({max(_labels_to_settle(found) - n_drawn, 10)}) too."
        )
    if found.accuracy < 1:
        advice.append(
            "adapt(model, Xt, labels) can learn from these labels. This audit does not speak for "
            "the model that it returns, so start a new Audit for that."
        )
    return advice


def _on_new_classes(strangers: list[Any]) -> str:
    return f"The model has no class {listed(strangers, 'or')}. adapt(model, Xt, yt) adds it."


def _on_concept_drift(found: Report, least_expected: float) -> list[str]:
    if found.accuracy_interval[1] >= least_expected:
        return []
    return [
        "The labels show more errors than the features can explain, so what the classes mean may "
        "have changed. If so, fit again with recent labelled rows as the source."
    ]


def _on_lost_recall(estimator: BaseAdapter, batch: Batch, recall: Estimate) -> list[str]:
    """Name the class that adapting costs the most recall, if the batch has rows of it."""
    said = replace(batch.said, adapted=batch.said.unadapted)
    before = replace(batch, said=said).rate_under("recall", batch.belief)
    n_rows = batch.inference.target.mean(batch.belief) * batch.inference.target.X.shape[0]
    lost = ((before - recall.rate) * (n_rows >= c.ANCHOR_ROWS))[: len(estimator._trained_classes)]
    if lost[worst := lost.argmax()] < c.LOST_RECALL:
        return []
    return [
        f"Adapting probably cuts the recall of class {one_line(estimator._trained_classes[worst])} "
        f"from {before[worst]:.0%} to {recall.rate[worst]:.0%}. If each class matters alike, set "
        "predict_for='mean_recall'."
    ]


def _labels_to_settle(found: Report) -> int:
    """Return the size of a random sample whose interval for the accuracy is narrow enough."""
    z, rate = ndtri((1 + found.confidence) / 2), np.clip(found.accuracy, 0.1, 0.9)
    endless = rate * (1 - rate) * (2 * z / c.SETTLED_WIDTH) ** 2
    return min(10 * int(np.ceil(endless / (1 + endless / found.n_rows) / 10)), found.n_rows)


def _unexplained(plain: Inference) -> np.ndarray:
    """Mark the rows unlike any class, unless some of them have been labelled with known ones."""
    # Denoising could hide them.
    unknown = find_unknown(infer(plain.target.original) if plain.target.is_denoised else plain)
    return unknown & (unknown[plain.target.locate_labels()[0]].sum() < 2)
