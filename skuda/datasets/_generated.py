"""Generate two domains with known feature shift and label shift."""

from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state, check_scalar

_MAX_SIGNAL_DIMENSIONS = 32
_FEATURE_NOISE = 0.3
_BLOCK_VALUES = 2**20


def make_shifted_features(
    n_source: int = 600,
    n_target: int = 400,
    n_features: int = 32,
    n_classes: int = 4,
    *,
    source_prior: ArrayLike | None = None,
    target_prior: ArrayLike | None = None,
    shift: float = 0.4,
    class_sep: float = 8.0,
    random_state: int | np.random.RandomState | None = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Generate a source and a target with known feature shift and label shift.

    Each class is a Gaussian cluster in a subspace of at most 32 dimensions, with a little noise
    on every feature. In the target, each class has moved part of the way to another one.

    Parameters
    ----------
    n_source, n_target : int, default=600 and 400
        Rows in each domain.
    n_features : int, default=32
        Columns.
    n_classes : int, default=4
        Classes, labelled from 0.
    source_prior, target_prior : array-like of shape (n_classes,), default=None
        Class shares or counts; equal by default. A zero leaves the class out. Rows are dealt
        out in proportion, not drawn, so each count is less than one row from its exact share.
    shift : float, default=0.4
        How far each target class has moved towards another class, as a fraction of the way.
        At 0 the domains differ in their priors alone; at 0.5 a source classifier gets about
        half of the target right.
    class_sep : float, default=8.0
        Distance between class centres, in standard deviations of a class. It is exact where
        the subspace has a dimension per class, and typical otherwise.
    random_state : int, RandomState or None, default=None
        Pass an int for the same data on each call.

    Returns
    -------
    Xs : ndarray of shape (n_source, n_features), float32
        Source features, in random order.
    ys : ndarray of shape (n_source,)
        Source labels.
    Xt : ndarray of shape (n_target, n_features), float32
        Target features, in random order.
    yt : ndarray of shape (n_target,)
        Target labels, for scoring only.

    Examples
    --------
    >>> import numpy as np
    >>> from skuda.datasets import make_shifted_features
    >>> Xs, ys, Xt, yt = make_shifted_features(target_prior=[5, 3, 2, 0], random_state=0)
    >>> Xs.shape, Xt.shape
    ((600, 32), (400, 32))
    >>> np.bincount(yt, minlength=4)
    array([200, 120,  80,   0])
    """
    check_scalar(n_source, "n_source", Integral, min_val=1)
    check_scalar(n_target, "n_target", Integral, min_val=1)
    check_scalar(n_features, "n_features", Integral, min_val=1)
    check_scalar(n_classes, "n_classes", Integral, min_val=2)
    check_scalar(shift, "shift", Real, min_val=0, max_val=1)
    check_scalar(class_sep, "class_sep", Real, min_val=0)
    source_counts = _class_counts(source_prior, "source_prior", n_source, n_classes)
    target_counts = _class_counts(target_prior, "target_prior", n_target, n_classes)
    # Unlike RandomState, a Generator draws float32 directly.
    rng = np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))

    n_signal = min(n_features, _MAX_SIGNAL_DIMENSIONS)
    basis = _directions(n_signal, n_features, rng).astype(np.float32)
    source_centres = _directions(n_classes, n_signal, rng) * class_sep / np.sqrt(2)
    ring = rng.permutation(n_classes)
    target_centres = source_centres.copy()
    target_centres[ring] += shift * (source_centres[np.roll(ring, 1)] - source_centres[ring])
    return (
        *_draw_domain(source_counts, source_centres, basis, rng),
        *_draw_domain(target_counts, target_centres, basis, rng),
    )


def _class_counts(prior: ArrayLike | None, name: str, n_rows: int, n_classes: int) -> np.ndarray:
    """Deal rows out by largest remainder."""
    weights = np.ones(n_classes) if prior is None else np.asarray(prior, dtype=float)
    if weights.shape != (n_classes,):
        raise ValueError(
            f"{name} needs one value for each of n_classes={n_classes}; got shape {weights.shape}."
        )
    if not np.isfinite(weights).all() or weights.min() < 0 or weights.sum() == 0:
        raise ValueError(f"{name} must be finite, non-negative and not all zero; got {weights}.")
    exact = weights * n_rows / weights.sum()
    counts = exact.astype(int)
    counts[np.argsort(counts - exact, kind="stable")[: n_rows - counts.sum()]] += 1
    return counts


def _directions(n_rows: int, n_dimensions: int, rng: np.random.Generator) -> np.ndarray:
    """Random unit rows, orthogonal where there is room."""
    rows = rng.standard_normal((n_rows, n_dimensions))
    if n_rows <= n_dimensions:
        return np.linalg.qr(rows.T)[0].T
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def _draw_domain(
    counts: np.ndarray, centres: np.ndarray, basis: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    y = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    n_signal, n_features = basis.shape
    X = np.empty((len(y), n_features), dtype=np.float32)
    # The noise's total length is held fixed, so that width does not drown the clusters.
    noise_width = np.float32(_FEATURE_NOISE * np.sqrt(12 * n_signal / n_features))
    block_rows = max(1, _BLOCK_VALUES // n_features)
    for start in range(0, len(y), block_rows):
        block, labels = X[start : start + block_rows], y[start : start + block_rows]
        signal = rng.standard_normal((len(block), n_signal), dtype=np.float32)
        signal += centres[labels]
        # Uniform noise is several times faster to draw than normal noise.
        rng.random(dtype=np.float32, out=block)
        block -= 0.5
        block *= noise_width
        block += signal @ basis
    return X, y
