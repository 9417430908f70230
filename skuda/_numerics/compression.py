"""Scale both domains alike and project them on their joint principal components."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from skuda._numerics.blocks import Matrix, read_blocks, read_rows, stays_sparse
from skuda._numerics.linalg import orthonormal, random_normal, subsample

COMPONENTS = 256
MAX_AUTO_VALUES = 2**24  # more components than that are taken only while the axes stay this small
SAMPLE_ROWS = 2048  # of each domain
NARROW = 32  # up to this many columns are a table of measurements, whatever their units
MIXED_UNITS = 30  # columns whose typical values differ by more than this factor


@dataclass(frozen=True)
class Compression:
    """The map from a row to what every method sees. A part that is None is skipped."""

    root: bool = False  # take the signed square root
    offset: Tensor | None = None  # then subtract this
    unit: Tensor | None = None  # and divide by this
    axes: Tensor | None = None  # bring rows to unit length, and project
    center: Tensor | None = None  # subtract this, and bring to unit length again; None: neither
    radius: float = 1.0  # the typical length before that

    def __call__(self, X: Matrix, name: str, device: torch.device) -> Tensor:
        width = X.shape[1] if self.axes is None else self.axes.shape[1]
        Z = torch.empty(X.shape[0], width, dtype=torch.float32, device=device)
        for rows, block in read_blocks(X, device):
            Z[rows] = self.compress_block(block, name)
        return Z

    def compress_block(self, block: Tensor, name: str) -> Tensor:
        scaled = self.rescale(block)
        lengths = _lengths(scaled)
        _require_finite(lengths, block, name)
        Z = scaled.to_dense() if self.axes is None else scaled @ self.axes
        if self.center is None:
            return Z
        Z = Z / _soften(lengths, block.shape[1]) - self.center
        Z /= self.radius
        return Z.div_(_soften(_lengths(Z), block.shape[1]))

    def rescale(self, block: Tensor) -> Tensor:
        if self.unit is None:
            return block
        values = block.values() if block.is_sparse else block
        values = _signed_root(values) if self.root else values.clone()
        if self.offset is not None:
            values -= self.offset
        values /= self.unit
        return _with_values(block, values) if block.is_sparse else values


def fit_compression(
    domains: dict[str, tuple[Matrix, np.ndarray]],
    n_components: int | str | None,
    scale: bool,
    generator: torch.Generator,
) -> Compression:
    """Fit on a sample of the given rows of each named matrix."""
    samples = []
    for name, (X, rows) in domains.items():
        # A wide sparse row is cheap and says little, so take more of them.
        size = SAMPLE_ROWS * (4 if stays_sparse(X) else 1)
        chosen = subsample(len(rows), size, generator).cpu().numpy()
        samples.append(read_rows(X, rows[chosen], generator.device))
        _require_finite(samples[-1].sum().to_dense() * 0, samples[-1], name, or_large=False)
    if any(part.is_sparse for part in samples):
        sample = torch.cat([part.to_sparse() for part in samples]).coalesce()
    else:
        sample = torch.cat(samples)
    del samples

    if isinstance(n_components, str):
        # Word counts spread their signal over far more components than activations do.
        filled = (sample.values() if sample.is_sparse else sample).count_nonzero()
        affordable = min(max(COMPONENTS, MAX_AUTO_VALUES // sample.shape[1]), 3 * COMPONENTS)
        n_components = affordable if filled < sample.shape.numel() / 10 else COMPONENTS
    compression = _choose_scaling(sample) if scale else Compression()
    sample = compression.rescale(sample)
    width = sample.shape[1]
    if scale:
        sample = sample * _soften(_lengths(sample), width).reciprocal()
    mean = sample.sum(0).to_dense() / len(sample)
    axes = None
    if n_components is not None and width > n_components:
        axes, Z = _principal_axes(sample, mean, n_components, generator)
        mean = mean @ axes
    elif scale:
        Z = sample.to_dense() - mean
    if not scale:
        return Compression(axes=axes)
    radius = float(_lengths(Z).square().mean().sqrt().clamp(min=1e-6))
    return replace(compression, axes=axes, center=mean, radius=radius)


def _choose_scaling(sample: Tensor) -> Compression:
    """Take the root of magnitudes, and standardise columns that have units of their own."""
    few = sample if sample.is_sparse else sample[:: max(1, len(sample) // 512)]
    root = _holds_magnitudes(few)
    if not sample.is_sparse and (sample.shape[1] <= NARROW or _has_mixed_units(few)):
        values = _signed_root(sample) if root else sample
        peak = values.abs().amax(0).clamp(min=1e-30)  # keeps squares within float32's range
        spread, mean = torch.std_mean(values / peak, dim=0, correction=0)
        varies = spread > 1e-6
        unit = torch.where(varies, spread * peak * varies.sum().sqrt(), torch.inf)
        return Compression(root, mean * peak, unit)
    values = sample.values() if sample.is_sparse else sample
    peak = torch.stack(values.aminmax()).abs().max() if values.numel() else values.new_ones(())
    peak = (peak.sqrt() if root else peak).clamp(min=1e-30)
    lengths = _lengths(Compression(root, unit=peak).rescale(few))
    typical = lengths[lengths > 0].median().nan_to_num(1)
    return Compression(root, unit=peak * typical)


def _holds_magnitudes(sample: Tensor) -> bool:
    """Tell whether most columns keep to one sign, as counts, activations and readings do."""
    one_sidedness = sample.sum(0).to_dense().abs() / sample.abs().sum(0).to_dense()
    return bool(one_sidedness.nanmedian() > 0.99)


def _signed_root(values: Tensor) -> Tensor:
    return values.abs().sqrt_().copysign_(values)


def _has_mixed_units(sample: Tensor) -> bool:
    # Zeros are left out, or a rare word or a border pixel would seem to have a unit of its own.
    sizes = sample.abs()
    counts = sizes.sign().sum(0)
    common = counts >= min(10, len(sizes) // 2 + 1)
    units = (sizes.sum(0) / counts)[common]
    return len(units) > 0 and bool(units.max() > MIXED_UNITS * units.quantile(0.1))


def _principal_axes(
    sample: Tensor, mean: Tensor, n_components: int, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """Return axes that span the leading components, and the centred sample along them.

    Subspace iteration (Halko et al. 2011). Any orthonormal basis of the span will do, because
    nothing downstream depends on a rotation.
    """
    transposed = sample.t().coalesce() if sample.is_sparse else sample.t()
    Z = random_normal(generator, len(sample), min(n_components, len(sample)))
    for _ in range(2):
        Z = orthonormal(Z)
        axes = orthonormal(transposed @ Z - mean[:, None] * Z.sum(0))
        Z = sample @ axes - mean @ axes
    return axes, Z


def _lengths(rows: Tensor) -> Tensor:
    if rows.is_sparse:
        return (rows * rows).sum(1).to_dense().sqrt()[:, None]
    return torch.linalg.vector_norm(rows, dim=1, keepdim=True)


def _soften(lengths: Tensor, width: int) -> Tensor:
    """Pull lengths towards their typical value of one.

    Among thousands of features a row's length is noise, but among a few it is much of the signal.
    """
    kept = NARROW**2 / (NARROW**2 + width**2)
    return ((1 - kept) * lengths.square() + kept).sqrt()


def _with_values(block: Tensor, values: Tensor) -> Tensor:
    return torch.sparse_coo_tensor(
        block.indices(), values, block.shape, is_coalesced=True, check_invariants=False
    )


def _require_finite(summary: Tensor, block: Tensor, name: str, or_large: bool = True) -> None:
    """Check a summary of the block that was needed anyway, which saves a pass over the input."""
    if summary.isfinite().all():
        return
    values = block.values() if block.is_sparse else block
    if values.isnan().any():
        raise ValueError(f"{name} contains NaN. Impute or drop the missing values first.")
    if or_large or values.isinf().any():
        raise ValueError(f"{name} contains infinity or a value too large for float32.")
