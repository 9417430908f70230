"""Choose the device, seed a fit, and refuse work that cannot fit in memory."""

import os

import numpy as np
import torch
from sklearn.utils import check_random_state


def choose_device(name: str | torch.device) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
        if device.type not in ("cpu", "cuda", "mps"):
            raise RuntimeError("skuda runs on 'cpu', 'cuda' and 'mps'.")
        return torch.empty(0, device=device).device
    except (AssertionError, RuntimeError, TypeError) as error:
        cause = str(error).splitlines()[0]
        raise ValueError(f"device={name!r} is not available: {cause}") from error


def full_precision(device: torch.device) -> torch.autocast:
    """Undo any autocast that the caller is in."""
    return torch.autocast(device.type, enabled=False)


def make_generator(
    random_state: int | np.random.RandomState | None, device: torch.device
) -> torch.Generator:
    """Return a generator for one fit, so that no global random state is read or advanced."""
    try:
        source = np.random.RandomState() if random_state is None else random_state
        seed = check_random_state(source).randint(2**31 - 1)
    except ValueError as error:
        raise ValueError(f"random_state={random_state!r} is not a seed: {error}") from error
    return torch.Generator(device).manual_seed(int(seed))


def require_memory(n_bytes: int, device: torch.device) -> None:
    if device.type == "cuda":
        total = torch.cuda.get_device_properties(device).total_memory
    elif hasattr(os, "sysconf"):
        total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    else:
        return
    if n_bytes > total:
        raise MemoryError(
            f"This fit needs about {n_bytes / 2**30:,.1f} GiB on {device}, which has "
            f"{total / 2**30:,.1f} GiB. Lower n_components, or fit on a sample of the rows."
        )
