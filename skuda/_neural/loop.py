"""The one training loop."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from skuda._features.threads import with_progress
from skuda._neural.optimizer import Adam

Batch = tuple[Tensor, ...]
Record = dict[str, Any]
Losses = dict[str, tuple[Tensor, Sequence[nn.Module]]]
BackwardPass = tuple[list[str], list[nn.Parameter]]  # losses by name, and what they train


@dataclass
class Step:
    """What one batch asks for: each named loss with the networks that minimise it."""

    losses: Losses
    observed: dict[str, Tensor] = field(default_factory=dict)  # only for the history


class Stage(ABC):
    """One stage of a method: its networks, its batches and its losses."""

    name: str

    @property
    @abstractmethod
    def networks(self) -> list[nn.Module]:
        """Return the networks that train, each once."""

    @property
    def frozen(self) -> list[nn.Module]:
        """Return networks that may run in a step without training. They drop units all the same."""
        return []

    @abstractmethod
    def batches(self, n_batches: int, progress: float) -> Iterable[Batch]:
        """Refresh what sampling depends on, and draw batches. The networks are in eval mode."""

    @abstractmethod
    def step(self, batch: Batch, progress: float) -> Step:
        """Return a batch's losses, the same ones each time. `progress` runs from 0 to 1."""


def train(
    stage: Stage,
    n_steps: int,
    learning_rate: float,
    weight_decay: float,
    refresh_every: int,
    verbose: bool,
) -> Iterator[Record]:
    """Train with Adam and a cosine decay, and yield a record before each refresh and at the end."""
    networks = nn.ModuleList(stage.networks)
    optimizer = Adam(networks, weight_decay)
    passes: list[BackwardPass] = []
    running = nn.ModuleList([*networks, *stage.frozen])
    rounds = range(0, n_steps, refresh_every)
    for start in with_progress(rounds, len(rounds), f"{stage.name} stage" if verbose else None):
        steps = range(start, min(start + refresh_every, n_steps))
        running.eval()
        with torch.no_grad():
            batches = stage.batches(len(steps), start / n_steps)
        running.train()
        seen: list[Tensor] = []
        for number, batch in zip(steps, batches, strict=True):
            progress = number / n_steps
            step = stage.step(batch, progress)
            optimizer.zero_grad()
            passes = passes or _backward_passes(step.losses, networks)
            for names, inputs in passes:
                chosen = [step.losses[name][0] for name in names]
                torch.autograd.backward(chosen, inputs=inputs, retain_graph=True)
            optimizer.step(learning_rate * (1 + math.cos(math.pi * progress)) / 2)
            losses = {f"{name}_loss": loss for name, (loss, _) in step.losses.items()}
            recorded = losses | step.observed
            seen += [value.detach() for value in recorded.values()]
        running.eval()
        # Values leave the device here only, so that no step waits for the host.
        means = torch.stack(seen).view(len(steps), -1).mean(0)
        totals = torch.stack([parameter.detach().sum() for parameter in networks.parameters()])
        values = torch.cat([means, totals]).tolist()
        record = dict(zip(recorded, values, strict=False))
        if not all(map(math.isfinite, values)):
            raise ValueError(
                f"A loss or a weight turned non-finite by step {steps.stop} of the {stage.name} "
                "stage. Lower the learning rate, or keep scale=True."
            )
        yield {"step": steps.stop, "stage": stage.name, **record}


def _backward_passes(losses: Losses, networks: nn.ModuleList) -> list[BackwardPass]:
    """Give one pass to all the losses that are minimised by every network that they depend on."""
    shared, passes = [], []
    for name, (loss, players) in losses.items():
        others = _parameters(network for network in networks if network not in players)
        slopes = others and torch.autograd.grad(loss, others, retain_graph=True, allow_unused=True)
        if all(slope is None for slope in slopes):
            shared.append(name)
        else:
            passes.append(([name], _parameters(players)))
    return passes + [(shared, _parameters(networks))] * bool(shared)


def _parameters(networks: Iterable[nn.Module]) -> list[nn.Parameter]:
    return [parameter for network in networks for parameter in network.parameters()]
