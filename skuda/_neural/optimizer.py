"""torch's fused Adam, with smaller steps in wide layers.

`torch.optim.Adam` calls the same function. Its hooks take a tenth of a small network's step, and
making one imports torch's compiler, which takes longer than a default fit.
"""

from collections import defaultdict

import torch
from torch import nn
from torch.optim.adam import adam

FULL_STEP_INPUTS = 256


class Adam:
    def __init__(self, networks: nn.Module, weight_decay: float) -> None:
        self.weight_decay = weight_decay
        self.groups = defaultdict(list)
        for parameter in networks.parameters():
            # The moves of a wide layer's weights add up (as in muP). A wide encoder would outrun
            # its discriminator, and scramble the classes.
            fan_in = parameter.shape[1] if parameter.ndim == 2 else 1
            moments = torch.zeros_like(parameter), torch.zeros_like(parameter)
            state = parameter, *moments, parameter.new_zeros(())
            self.groups[min(1, FULL_STEP_INPUTS / fan_in)].append(state)

    def zero_grad(self) -> None:
        for group in self.groups.values():
            for parameter, *_ in group:
                parameter.grad = None

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        """Move the parameters that have a gradient."""
        for factor, group in self.groups.items():
            if not (states := [state for state in group if state[0].grad is not None]):
                continue
            parameters, means, squares, counts = map(list, zip(*states, strict=True))
            gradients = [parameter.grad for parameter in parameters]
            adam(
                parameters,
                gradients,
                means,
                squares,
                [],
                counts,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=learning_rate * factor,
                weight_decay=self.weight_decay,
                eps=1e-8,
                maximize=False,
            )
