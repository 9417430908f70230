"""Distil the inference into a model, which then predicts rows seen and unseen."""

from dataclasses import replace

import numpy as np

from skuda._constants import CENTERS, EXTRA_CENTERS, FAITHFUL, FEWEST_ROWS, LEAST_BIAS, MANY_CLASSES
from skuda._core.task import Task
from skuda._features.arrays import normalised, softmax
from skuda._features.blocks import by_rows
from skuda._inference.calibration import calibration_for
from skuda._inference.experts.gaussians import linear_discriminant
from skuda._inference.infer import Inference
from skuda._inference.priors import RULED_OUT, bias_for_prior, log_prior
from skuda._inference.source.kernel import fit_correction
from skuda._model.model import Model, SourceTerm
from skuda._model.parts import Calibration, Network, linear


def distil(model: Model, task: Task) -> Model:
    """Complete a model, with a network or without, so that it has the inference's posterior."""
    inference, n_classes = task.inference, len(task.source_prior)
    if inference is None:
        prior = task.source_prior if task.known_prior is None else task.known_prior[:n_classes]
        return replace(model, source_term=SourceTerm(0, 1, prior / task.source_prior))
    term = inference.source_term
    model = replace(
        model, source_term=term if term.weight else None, repair=inference.target.repair
    )
    needs_learner = model.network is None and term.weight < 1
    if needs_learner and n_classes > MANY_CLASSES:
        model = _for_many_classes(model, task, inference)
    elif needs_learner or inference.corrected:
        model = _with_correction(model, task, inference)
    if inference.target.X.shape[0] < FEWEST_ROWS:  # too few to calibrate on
        allowed = np.ones(model.n_outputs) if task.known_prior is None else task.known_prior > 0
        return replace(model, calibration=Calibration(1.0, log_prior(allowed)))
    if term.weight == 1 and not inference.corrected:
        return calibrated(model, task, task.known_prior)
    prior = inference.prior if task.known_prior is None else task.known_prior
    return calibrated(model, task, prior, sharpen=True)


def _with_correction(model: Model, task: Task, inference: Inference) -> Model:
    """Add a kernel regression of what the model's other parts leave of the inference."""
    Z, wanted = task.soft_targets()
    if model.network is not None:
        wanted -= (1 - inference.source_term.weight) * softmax(model.network(Z))
    extra = len(inference.target.labelled) + 2 * max(model.n_outputs - MANY_CLASSES, 0)
    n_centers = CENTERS + min(extra, EXTRA_CENTERS)
    return replace(model, correction=fit_correction(Z, wanted, n_centers, task.rng()))


def _for_many_classes(model: Model, task: Task, inference: Inference) -> Model:
    """Prefer a linear discriminant, as a kernel regression is slow and has few centres a class."""
    student = replace(model, network=_discriminant(task, inference))
    if inference.corrected:
        student = _with_correction(student, task, inference)
    if (fidelity := _fidelity(student, task, inference)) >= FAITHFUL:
        return student
    curved = _with_correction(model, task, inference)
    return curved if _fidelity(curved, task, inference) > fidelity else student


def _fidelity(model: Model, task: Task, inference: Inference) -> float:
    predicted = by_rows(model.mix, inference.target.unadapted, task.Z).argmax(axis=1)
    return float(inference.target.mean(predicted == inference.proba.argmax(axis=1)))


def _discriminant(task: Task, inference: Inference) -> Network:
    """Return a linear classifier of the inferred classes, which is as sure as the inference."""
    slopes, bias = linear_discriminant(task.target_classes)
    logits = by_rows(lambda Z: linear(Z, (slopes, bias)), task.Z, width=len(bias))
    target, wanted = inference.target, normalised(inference.rest[:, : len(bias)].clip(min=0))
    confidence, prior = float(target.mean(wanted.max(axis=1))), target.mean(wanted)
    found = calibration_for(logits, confidence, target.counts, 1, normalised(prior + 1e-9))
    new = 0, task.model.n_outputs - len(bias)  # classes that are left to a correction
    bias = np.pad(found.inverse_temperature * bias + found.bias, new, constant_values=RULED_OUT)
    return Network((np.pad(found.inverse_temperature * slopes, (new, (0, 0))), bias))


def calibrated(model: Model, task: Task, prior: np.ndarray | None, sharpen: bool = False) -> Model:
    """Give the model these mean probabilities and, if asked, the confidence that it deserves."""
    if task.inference is None or (prior is None and not sharpen):
        return model
    target = task.inference.target
    logits = by_rows(model.mix, target.unadapted, task.Z)
    bias = np.zeros(model.n_outputs, np.float32)
    if prior is not None:
        bias = bias_for_prior(logits, prior, target.counts)
        if task.known_prior is None:  # a class that these rows lack may come with later ones
            bias = bias.clip(min=LEAST_BIAS)
    if not sharpen:
        return replace(model, calibration=Calibration(1.0, bias))
    logits += bias
    accuracy = task.inference.accuracy_of(logits.argmax(axis=1))
    least = task.inference.least_inverse_temperature
    found = calibration_for(logits, accuracy, target.counts, least, task.known_prior)
    return replace(
        model, calibration=replace(found, bias=found.bias + found.inverse_temperature * bias)
    )
