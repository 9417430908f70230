"""Name the likeliest explanation of a target, and give the probabilities under the others."""

import numpy as np

from skuda._constants import GROSS_FACTOR, NEARLY_ALL, QUANTILES, SELECTION_SIGMAS
from skuda._features.arrays import normalised
from skuda._features.blocks import by_rows
from skuda._inference.infer import Inference, correct_prior
from skuda._inference.shift.selection import narrowing
from skuda._inference.source.marginals import column_quantiles
from skuda._inference.target import Target
from skuda._model.repair import Repair

BLURRED_DRAWS = 4
MOST_OUTSIDE = 0.1  # of a column's values, in a selection that keeps a tenth of the rows or more
LEAST_CUT = 0.35  # of a column's values in the source, that a filter on it leaves out


def explain(plain: Inference, has_broken_columns: bool, shares_moved: bool) -> str:
    if (target := plain.target).shift.certainty > 0:
        if target.is_denoised:
            return "broken columns"
        return "selection" if _is_cut_from_the_source(plain) else "conditional shift"
    if has_broken_columns:
        return "broken columns"
    if narrowing(target, correct_prior(target).ratios) > SELECTION_SIGMAS[1] and shares_moved:
        return "selection"
    return "label shift" if shares_moved else "none"


def _is_cut_from_the_source(plain: Inference) -> bool:
    """Tell whether the source model still fits, and a column has only lost an end of its range."""
    target, marginals = plain.target, plain.target.summary.marginals
    agreement = target.mean(plain.proba.argmax(axis=1) == target.unadapted.argmax(axis=1))
    if marginals is None or agreement < NEARLY_ALL or share_outside(target) > MOST_OUTSIDE:
        return False
    found, source = column_quantiles(target.block), marginals.quantiles
    lost = ((source < found[:, :1]) | (source > found[:, -1:])).mean(axis=1)
    return bool(lost.max() > LEAST_CUT)


def broken_columns(target: Target) -> dict[int, str]:
    """Say what is wrong with each column that changed by itself."""
    found = dict.fromkeys(raised_flags(target)[0].tolist(), "was constant, and now varies")
    if (repair := target.repair) is None:
        return found
    if repair.denoiser is not None:
        found |= dict.fromkeys(repair.denoiser.columns.tolist(), "is noisy or stuck")
    for column in repair.rescaled:
        factor, offset = float(repair.factor[column]), float(repair.offset[column])
        changes = [
            f"{_rounded(max(factor, 1 / factor))} times {'larger' if factor < 1 else 'smaller'}"
            * (factor != 1),
            f"{_rounded(abs(offset / factor))} {'higher' if offset < 0 else 'lower'}"
            * (offset != 0),
        ]
        cause = "another unit" + ", or with noise" * bool(_may_be_noise(target)[column])
        found[column] = f"is about {' and '.join(filter(None, changes))}, as in {cause}"
    return found


def _rounded(number: float) -> str:
    return f"{float(f'{number:.3g}'):,.12g}"


def beliefs(target: Target, belief: np.ndarray) -> list[np.ndarray]:
    """Return the sampled rows' probabilities under each explanation that fits, the likeliest first.

    Unless the features have moved, the rows may have been selected or the prior may have changed,
    and the features can seldom tell which.
    """
    found = [belief]
    if (unmoved := 1 - target.shift.certainty) > 0:
        ratios = correct_prior(target).ratios
        fits = np.interp(narrowing(target, ratios), SELECTION_SIGMAS[1] * np.r_[1, 2], (1, 0))
        label_shift = normalised(target.unadapted * ratios)
        for proba, weight in [(target.unadapted, unmoved), (label_shift, float(unmoved * fits))]:
            found.append(belief + weight * (proba - belief))
    if target.summary.marginals is None:
        return found

    kept = np.ones(target.block.shape, np.float32)
    if (denoiser := getattr(target.repair, "denoiser", None)) is not None:
        # The inference takes the denoised values for clean ones, and so is too sure of them.
        kept[:, denoiser.columns] = denoiser.reliability
        found.insert(0, _blurred(target, kept))
    lost = target.unfamiliar[0] | _may_be_noise(target)
    if lost.any():
        found.append(_blurred(target, kept * ~lost))
    if (marked := raised_flags(target)[1]).any():  # the source's rule may not apply to them
        found.append(np.where(marked[:, None], target.view.prior, belief))
    return found


def _blurred(target: Target, kept: np.ndarray) -> np.ndarray:
    """Average over values of the source that have the correlation `kept` with the target's."""
    assert target.summary.marginals is not None
    quantiles, rng, total = target.summary.marginals.quantiles, target.rng(), 0
    rows, columns = np.nonzero(kept < 1)
    mean, share = quantiles.mean(axis=1)[columns], kept[rows, columns]
    for _ in range(BLURRED_DRAWS):
        block = target.block.copy()
        drawn = quantiles[columns, rng.integers(QUANTILES, size=len(columns))] - mean
        block[rows, columns] = (
            mean + share * (block[rows, columns] - mean) + np.sqrt(1 - share**2) * drawn
        )
        total += by_rows(lambda part: target.source(target.view.scaling(part)), block)
    return normalised(total)


def _may_be_noise(target: Target) -> np.ndarray:
    """Mark the columns taken for another unit that only spread out, as noise would make them."""
    assert target.summary.marginals is not None
    quantiles, repair = target.summary.marginals.quantiles, target.repair or Repair()
    median, spread = np.median(quantiles, axis=1), quantiles.std(axis=1)
    has_stayed = abs(median * repair.factor + repair.offset - median) < spread
    return has_stayed & (repair.factor > 1 / GROSS_FACTOR) & (repair.factor < 1)


def raised_flags(target: Target) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns that vary here though constant in the source, and the rows that they mark.

    A column with a new value in every row only names the domain. Nor does any mark rows once the
    other features have moved, as rare values then turn up all over.
    """
    nothing = np.empty(0, int), np.zeros(len(target.rows), bool)
    if (marginals := target.summary.marginals) is None or target.shift.certainty == 1:
        return nothing
    constant = np.flatnonzero(target.view.scaling.factor == 0)
    is_new = target.original.block[:, constant] != marginals.quantiles[constant, 0]
    shares, least = target.mean(is_new), 0.02 + 10 * target.chance
    is_flag = (least < shares) & (shares < 0.9)
    return constant[is_flag], is_new[:, is_flag].any(axis=1)


def share_outside(target: Target) -> float:
    """Return the largest share of any column's values that lies beyond the source's range."""
    if (marginals := target.summary.marginals) is None:
        return 0.1
    found, source = column_quantiles(target.block), marginals.quantiles
    outside = ((found < source[:, :1]) | (found > source[:, -1:])).mean(axis=1)
    return float(np.quantile(outside, 0.95))
