"""Save the arrays with a row for each of many sparse columns in a byte or a bit a value."""

from typing import Any

import numpy as np

from skuda._features.blocks import MAX_DENSE_WIDTH


def quantised(axes: np.ndarray) -> np.ndarray:
    """Round axes before they are used, so that saving them changes no prediction."""
    return unpacked(_as_bytes(axes)) if len(axes) > MAX_DENSE_WIDTH else axes


def packed(values: np.ndarray) -> Any:
    """Return a smaller form of the array if that loses nothing, and else the array."""
    if values.ndim != 2 or len(values) <= MAX_DENSE_WIDTH or not values.size:
        return values
    small: Any = values
    if values.dtype == np.int8:
        small = {"packed_signs": np.packbits(values > 0, axis=1)}
    elif values.dtype == np.float32 and np.array_equal(unpacked(_as_bytes(values[:8])), values[:8]):
        small = _as_bytes(values)
    return small if small is values or np.array_equal(unpacked(small), values) else values


def unpacked(saved: Any) -> Any:
    if isinstance(saved, dict) and saved.keys() == {"packed_signs"}:
        return 2 * np.unpackbits(saved["packed_signs"], axis=1).view(np.int8) - 1
    if isinstance(saved, dict) and saved.keys() == {"packed_multiples", "steps"}:
        return saved["packed_multiples"] * saved["steps"]
    return saved


def _as_bytes(values: np.ndarray) -> dict[str, np.ndarray]:
    """Each row gets a power of two of which its values are taken for multiples."""
    peaks = np.maximum(values.max(axis=1), -values.min(axis=1))
    steps = np.ldexp(np.float32(1), np.frexp(peaks / np.float32(127.5))[1].clip(min=-100))[:, None]
    return {"packed_multiples": np.rint(values / steps).astype(np.int8), "steps": steps}
