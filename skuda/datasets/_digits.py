"""A small real problem that needs no download."""

import numpy as np
from scipy.ndimage import rotate
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

_TILT_DEGREES = 10
_GLARE = 0.3
_SHARE_KEPT_PER_DIGIT = np.geomspace(1, 0.15, 10)


def load_shifted_digits(
    random_state: int | np.random.RandomState | None = 0,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Load scikit-learn's digit images as a clean source and a corrupted, skewed target.

    The images are split into two halves that share none. The target's are tilted by 10 degrees
    and have a glare that grows to the right. It keeps every 0 and ever fewer of each later
    digit, down to 15% of the 9s.

    Parameters
    ----------
    random_state : int, RandomState or None, default=0
        Decides which images go to which domain.

    Returns
    -------
    Xs : ndarray of shape (898, 64), float32
        Source images, 8 by 8 pixels between 0 and 1.
    ys : ndarray of shape (898,)
        Source digits, nearly balanced.
    Xt : ndarray of shape (n_target, 64), float32
        About 420 target images.
    yt : ndarray of shape (n_target,)
        Target digits, for scoring only.

    Examples
    --------
    >>> import numpy as np
    >>> from skuda.datasets import load_shifted_digits
    >>> Xs, ys, Xt, yt = load_shifted_digits()
    >>> np.bincount(yt)
    array([89, 74, 58, 49, 39, 32, 26, 20, 16, 14])
    """
    digits = load_digits()
    images = (digits.images / 16).astype(np.float32)
    source, target, ys, yt = train_test_split(
        images, digits.target, test_size=0.5, stratify=digits.target, random_state=random_state
    )
    kept = np.zeros(len(yt), dtype=bool)
    for digit, share in enumerate(_SHARE_KEPT_PER_DIGIT):
        rows = np.flatnonzero(yt == digit)
        kept[rows[: round(share * len(rows))]] = True
    tilted = rotate(target[kept], _TILT_DEGREES, axes=(1, 2), reshape=False, order=1)
    target = (1 - _GLARE) * tilted + _GLARE * np.linspace(0, 1, 8, dtype=np.float32)
    return source.reshape(-1, 64), ys, target.reshape(-1, 64), yt[kept]
