"""A device without hardware, which refuses what a GPU would refuse and counts the waits for it.

Its tensors say that they are on "meta", and hold their values on the CPU.
"""

from contextlib import contextmanager
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

from skuda._core import machine

DEVICE = torch.device("meta")
aten = torch.ops.aten
TRANSFERS = aten._to_copy, aten.copy_
# The host needs their values, or the size of their result.
WAITING = aten._local_scalar_dense, aten.nonzero, aten._unique2, aten.bincount, aten.equal


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, values):
        tensor = cls._make_wrapper_subclass(
            cls,
            values.shape,
            values.stride(),
            values.storage_offset(),
            dtype=values.dtype,
            device=DEVICE,
        )
        tensor.held = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        raise RuntimeError("The pretend device is switched off.")

    def tolist(self):
        return self.detach().cpu().tolist()

    def __deepcopy__(self, memo):
        twin = self.detach().clone()
        return torch.nn.Parameter(twin) if self.requires_grad else twin


class Generator(torch.Generator):
    device = DEVICE

    def __new__(cls, device):
        return super().__new__(cls)

    def __init__(self, device):
        assert device == DEVICE


class Operations(TorchDispatchMode):
    waits = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, function.overloadpacket
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        reads = any(isinstance(tensor, OnDevice) for tensor in tensors)
        writes = kwargs["device"] == DEVICE if kwargs.get("device") else reads
        if not (reads or writes):
            return function(*args, **kwargs)
        if name not in TRANSFERS and any(type(t) is not OnDevice and t.ndim for t in tensors):
            raise RuntimeError(f"{function} got a tensor that was left on the host.")
        masked = name is aten.index and any(t.dtype == torch.bool for t in tensors[1:])
        self.waits += name in WAITING or masked or not writes

        held, options = tree_map_only(OnDevice, lambda tensor: tensor.held, (args, kwargs))
        result = function(*held, **options | ({"device": "cpu"} if "device" in kwargs else {}))
        if not writes or result is None:
            return result
        result = tree_map_only(torch.Tensor, OnDevice, result)
        return return_and_correct_aliasing(function, args, kwargs, result)


class Constructors(TorchFunctionMode):
    """These copy their data to a device without passing the dispatcher."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function is torch.Tensor.new_tensor:
            like, *args = args
            function, kwargs = torch.tensor, {"dtype": like.dtype, "device": like.device} | kwargs
        copies = function in (torch.tensor, torch.as_tensor, torch.asarray)
        if copies and kwargs.get("device") == DEVICE:
            return function(*args, **kwargs | {"device": "cpu"}).to(DEVICE)
        return function(*args, **kwargs)


@contextmanager
def pretend_device():
    """Make `device="meta"` work. Yield an object whose `waits` counts the reads from it."""
    with (
        mock.patch.object(machine, "DEVICES", ["meta"]),
        mock.patch("torch.Generator", Generator),
        Constructors(),
        Operations() as operations,
    ):
        yield operations
