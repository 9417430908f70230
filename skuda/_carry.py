"""Make a model say what the inference found, for rows seen and unseen."""

from dataclasses import replace

import numpy as np

from skuda._constants import CENTERS, LABELLED_CENTERS, LEAST_BIAS, MANY_CLASSES
from skuda._features.arrays import as_shares, softmax
from skuda._features.blocks import by_rows
from skuda._inference.calibration import calibration_for
from skuda._inference.gaussians import linear_discriminant
from skuda._inference.infer import Inference
from skuda._inference.kernel import fit_correction
from skuda._inference.shares import RULED_OUT, bias_for_shares
from skuda._model.model import Kept, Model
from skuda._model.parts import Calibration, Network, linear
from skuda._task import Task


def follow_inference(model: Model, task: Task) -> Model:
    """Complete a model, with a network or without, so that it has the inference's opinions."""
    inference, n_classes = task.inference, len(task.source_shares)
    if inference is None:
        shares = task.source_shares if task.known_shares is None else task.known_shares[:n_classes]
        return replace(model, kept=Kept(0, 1, shares / task.source_shares))
    model = replace(model, kept=inference.kept if inference.kept.weight else None)
    if model.network is None and inference.kept.weight < 1 and n_classes > MANY_CLASSES:
        model = replace(model, network=_discriminant(task, inference))
    if inference.corrected or (model.network is None and inference.kept.weight < 1):
        Z, wanted = task.lesson()
        if model.network is not None:
            wanted -= (1 - inference.kept.weight) * softmax(model.network(Z))
        n_centers = CENTERS + min(len(inference.target.labelled), LABELLED_CENTERS)
        model = replace(model, correction=fit_correction(Z, wanted, n_centers, task.rng()))
    elif inference.kept.weight == 1:
        return calibrated(model, task, task.known_shares)
    shares = inference.shares if task.known_shares is None else task.known_shares
    return calibrated(model, task, shares, sharpen=True)


def _discriminant(task: Task, inference: Inference) -> Network:
    """Return a linear classifier of the inferred classes, which is as sure as the inference.

    A kernel regression would have fewer centres than there are classes.
    """
    slopes, bias = linear_discriminant(task.target_classes)
    logits = by_rows(lambda Z: linear(Z, (slopes, bias)), task.Z, width=len(bias))
    target, wanted = inference.target, as_shares(inference.rest[:, : len(bias)].clip(min=0))
    confidence, shares = float(target.mean(wanted.max(axis=1))), target.mean(wanted)
    found = calibration_for(logits, confidence, target.counts, 1, as_shares(shares + 1e-9))
    new = 0, task.model.n_outputs - len(bias)  # classes that are left to a correction
    bias = np.pad(found.sharpness * bias + found.bias, new, constant_values=RULED_OUT)
    return Network((np.pad(found.sharpness * slopes, (new, (0, 0))), bias))


def calibrated(model: Model, task: Task, shares: np.ndarray | None, sharpen: bool = False) -> Model:
    """Give the model these mean probabilities and, if asked, the confidence that it deserves."""
    if task.inference is None or (shares is None and not sharpen):
        return model
    target = task.inference.target
    logits = by_rows(model.mix, target.as_is, task.Z)
    bias = np.zeros(model.n_outputs, np.float32)
    if shares is not None:
        bias = bias_for_shares(logits, shares, target.counts)
        if task.known_shares is None:  # a class that these rows lack may come with later ones
            bias = bias.clip(min=LEAST_BIAS)
    if not sharpen:
        return replace(model, calibration=Calibration(1.0, bias))
    logits += bias
    accuracy = task.inference.accuracy_of(logits.argmax(axis=1))
    least = task.inference.least_sharpness
    found = calibration_for(logits, accuracy, target.counts, least, task.known_shares)
    return replace(model, calibration=replace(found, bias=found.bias + found.sharpness * bias))
