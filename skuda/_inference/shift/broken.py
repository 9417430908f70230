"""Find the few columns that changed while the rest did not, and how to mend them."""

from dataclasses import replace

import numpy as np

from skuda import _constants as c
from skuda._features.algebra import product, solve, square_root
from skuda._features.arrays import squared_lengths
from skuda._features.encoding import Encoded
from skuda._features.views import SourceView
from skuda._inference.shift.detection import nearest_mixture
from skuda._inference.source.marginals import column_quantiles
from skuda._inference.target import Target
from skuda._model.repair import Denoiser, Repair


def repaired(target: Target, may_denoise: bool = True) -> Target:
    """Return the target with its broken columns mended, or as it is if none explain its shift."""
    marginals, view = target.summary.marginals, target.view
    if marginals is None or len(target.rows) < c.FEWEST_ROWS:
        return target
    if target.summary.built_in[0] < target.summary.accuracy - c.VETO_GRACE:
        return target  # only the built-in model can read mended rows, and the user's is far better
    block, fills = target.block, marginals.medians.copy()
    if isinstance(target.X, Encoded):  # its gaps hold the source's medians, in the source's units
        block, medians = target.X.own_fills(target.rows)[target.rows], target.X.encoding.medians
        fills[: len(medians)] = medians
    source, found = marginals.quantiles.astype(float), column_quantiles(block).astype(float)
    foreign = _is_foreign(source, found) & (view.scaling.factor > 0)
    is_shifted, alone = target.shift.certainty > 0, False
    factor, offset, rescaled = np.ones(len(fills)), np.zeros(len(fills)), foreign.copy()
    if foreign.any():
        # Matched to the source's own quantiles, a unit would swallow any change of class shares.
        prior, alone = _fit_prior(target, foreign)
        expected = marginals.under(prior, view, foreign)
        factor[foreign], offset[foreign], rescaled[foreign] = _fit_units(expected, found[foreign])

    def with_units(chosen: np.ndarray) -> Target:
        if not _are_few(chosen):
            return target
        units = np.where(chosen, [factor, offset, fills], [[1], [0], [np.nan]])
        return target.mended(Repair(*units.astype(np.float32)))

    if is_shifted and alone and (mended := with_units(rescaled)).shift.certainty == 0:
        return mended
    # Where the shift test cannot vouch for a repair, only a gross factor is beyond doubt.
    gross = rescaled & (abs(np.log(factor)) > np.log(c.GROSS_FACTOR))
    mended = with_units(gross)
    denoiser = _fit_denoiser(mended, foreign & ~gross) if is_shifted and may_denoise else None
    if denoiser is None:
        return mended
    return target.mended(replace(mended.repair or Repair(), denoiser=denoiser))


def _are_few(marked: np.ndarray) -> bool:
    return 0 < marked.sum() <= max(1, len(marked) / 2)


def _spread(quantiles: np.ndarray) -> np.ndarray:
    return abs(quantiles - quantiles[:, c.QUANTILES // 2, None]).mean(axis=1)


def _share_within(quantiles: np.ndarray, others: np.ndarray) -> np.ndarray:
    return ((others[:, :1] <= quantiles) & (quantiles <= others[:, -1:])).mean(axis=1)


def _is_foreign(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Mark the columns that no selection of the source's rows would give."""
    ratio, outside = _spread(target) / (_spread(source) + 1e-300), 1 - _share_within(target, source)
    # Zeros keep their value in any unit, so they vouch only for a column that has nothing else.
    counted = np.where((source == 0) & target.any(axis=1, keepdims=True), np.nan, source)
    met = _share_within(counted, target) / (np.isfinite(counted).mean(axis=1) + 1e-9)
    grown, shrunk = (
        (ratio > c.UNIT_RATIO) & (outside > 0.1),
        (ratio < c.UNIT_RATIO**-2) & (met < 0.2),
    )
    return (_spread(source) > 0) & (grown | shrunk | (outside > 0.5))


def _fit_units(source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the simplest factor and offset that match the quantiles, and whether they do."""
    scale = (abs(source).sum(axis=1) + 1e-30) / (abs(target).sum(axis=1) + 1e-30)
    slope = (_spread(source) + 1e-30) / (_spread(target) + 1e-30)
    # A power of ten, any factor, an offset, or both.
    factors = np.array([10 ** np.log10(scale).round(), scale, np.ones_like(scale), slope])
    errors = source - factors[..., None] * target
    offsets = errors.mean(axis=2) * np.array([0, 0, 1, 1])[:, None]
    misfits = abs(errors - offsets[..., None]).mean(axis=2) / (_spread(source) + 1e-30)
    chosen = (misfits < misfits.min(axis=0) + c.UNIT_MISFIT / 2).argmax(axis=0), range(len(scale))
    fits = (misfits.min(axis=0) < c.UNIT_MISFIT) & (_spread(target) > 0)  # a stuck one has no unit
    return factors[chosen], offsets[chosen], fits


def _fit_prior(target: Target, broken: np.ndarray) -> tuple[np.ndarray, bool]:
    """Return the prior that best explains the other columns' means, and whether it does."""
    view, mean = target.view, target.column_moments[0]
    usual = view.total_variances
    if not (intact := ~broken & (usual > 0)).any():
        return view.prior, False
    means, mean = (values[..., intact] / np.sqrt(usual[intact]) for values in (view.means, mean))
    prior = nearest_mixture(means, mean).astype(np.float32)
    moves = np.square(mean - [prior, view.prior] @ means).sum(axis=1)
    is_intact = moves[0] / len(mean) < c.INTACT_MOVE + 1.5 * target.chance
    # Columns that hardly tell the classes apart would give any prior by chance (James and Stein).
    by_chance = c.NOISY_SIGMAS * (len(prior) - 1) * target.chance
    doubt = by_chance / max(moves[1] - moves[0], by_chance)
    return prior + float(doubt) * (view.prior - prior), bool(is_intact)


def _fit_denoiser(target: Target, foreign: np.ndarray) -> Denoiser | None:
    """Find the columns that gained noise, if the others are the source's classes in some prior."""
    view, marginals = target.view, target.summary.marginals
    assert marginals is not None
    variance = target.column_moments[1]

    def variance_under(prior: np.ndarray) -> np.ndarray:
        return prior @ (marginals.variances + np.square(view.means - prior @ view.means))

    usual, broken = variance_under(view.prior), foreign
    least_growth = max(np.log(c.NOISY_RATIO), c.NOISY_SIGMAS * np.sqrt(2 * target.chance))
    for _ in range(2):  # the second prior comes from the intact columns alone
        prior, others_are_intact = _fit_prior(target, broken)
        expected = variance_under(prior)
        growth = np.log((variance + 1e-30) / (np.maximum(expected, usual) + 1e-30))
        broken = foreign | (growth > least_growth) & (usual > 0)
    if not (_are_few(broken) and others_are_intact):
        return None
    # A foreign column that has not grown is stuck or off its scale, and so of no use at all.
    noise = np.where(variance > expected, variance - expected, 1e3 * usual) * broken
    return _wiener_filter(view, prior, view.clip(target.scaled), noise)


def _wiener_filter(
    view: SourceView, prior: np.ndarray, rows: np.ndarray, noise: np.ndarray
) -> Denoiser:
    """Estimate the noisy columns under a factor model of the source: center + z F + residual."""
    center, columns = prior @ view.means, np.flatnonzero(noise)
    within = square_root(view.covariance)
    within = (within if view.projection.axes is None else product(view.projection.axes, within)).T
    loadings = np.vstack([within, (view.means - center) * np.sqrt(prior)[:, None]]).astype(float)
    residual = (view.variances - squared_lengths(within.T)).clip(min=0)
    variance = residual + squared_lengths(loadings.T)
    residual += c.WIENER_RIDGE * variance + 1e-12
    weighted = loadings / (residual + noise)
    encoder = solve(np.eye(len(loadings)) + weighted @ loadings.T, weighted).T.astype(np.float32)
    own = (residual / (residual + noise))[columns]
    decoder = loadings[:, columns] * (1 - own)
    estimates = product(rows, encoder) @ decoder + own * rows[:, columns]
    # An estimate varies less than what it estimates, and would crowd the rows between the classes.
    reliability = np.sqrt(estimates.var(axis=0) / variance[columns])
    gain = 1 / reliability.clip(min=1 / c.MOST_GAIN)
    weight, bias = (gain * decoder).T, center[columns] - gain * estimates.mean(axis=0)
    weight, bias, own = (part.astype(np.float32) for part in (weight, bias, gain * own))
    return Denoiser(columns, encoder, (weight, bias), own, reliability.clip(max=1))
