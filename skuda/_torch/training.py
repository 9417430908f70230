"""The order of the stages that neural methods share: the source's, then the method's own."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

from skuda._features.arrays import as_shares, widened
from skuda._features.samples import Labelled
from skuda._schedule import Schedule
from skuda._task import Task
from skuda._torch.domains import Domains
from skuda._torch.layers import Linear
from skuda._torch.lesson import WithLesson
from skuda._torch.loop import Record, train
from skuda._torch.network import Encoder, Network
from skuda._torch.stages import NetworkStage, Players, SourceStage


def train_network(
    Zs: np.ndarray,
    source: Labelled,
    Zt: np.ndarray,
    task: Task,
    schedule: Schedule,
    adversarial_stage: Callable[[Players], NetworkStage],
) -> Iterator[tuple[Record, Network]]:
    """Yield each record of the history, with the network as it then is."""
    device, n_outputs = task.device or torch.device("cpu"), task.model.n_outputs
    generator = torch.Generator(device).manual_seed(task.seed)

    def tensor(values: np.ndarray, dtype: Any = torch.float32) -> torch.Tensor:
        return torch.as_tensor(values, dtype=dtype, device=device)

    codes = tensor(source.codes, torch.int64)
    data = Domains(tensor(Zs), codes, tensor(source.weights), tensor(Zt), source.n_classes)
    shares, lesson = widened(source.shares, n_outputs), None
    if task.known_shares is not None:
        shares = task.known_shares
    if schedule.init == "structure" and task.inference is not None:
        Z, rest = task.lesson()
        if task.inference.kept.weight == 1:  # then it has no say, and learns the whole answer
            Z, rest = task.Z, task.inference.proba
        lesson = tensor(Z), tensor(as_shares(rest.clip(min=0)))
        shares = as_shares(task.inference.shares + 1 / len(Z))

    encoder = Encoder(data.Zs, schedule.widths(n_outputs), schedule.dropout, generator)
    network = Network(encoder, Linear(encoder.width, n_outputs, generator), tensor(shares))
    if lesson is not None:
        network.untie_encoders()  # one place may hold different classes in the two domains
    shares_are_fixed = lesson is not None or task.known_shares is not None
    players = Players(network, data, schedule.batch_size, generator, shares_are_fixed)

    done, (source_steps, n_steps) = 0, schedule.steps(n_outputs)
    stages = [
        (SourceStage, source_steps, schedule.source_learning_rate),
        (adversarial_stage, n_steps if len(Zt) else 0, schedule.learning_rate),
    ]
    for make_stage, steps, learning_rate in stages:
        if steps == 0:
            continue
        stage = make_stage(players)
        for record in train(
            stage if lesson is None else WithLesson(stage, *lesson),
            steps,
            learning_rate,
            schedule.weight_decay,
            schedule.refresh_every,
            schedule.verbose,
        ):
            yield record | {"step": done + record["step"]}, network
        done += steps
