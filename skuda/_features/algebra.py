"""Products, factorisations and solves, in the forms that are quickest at a few hundred columns."""

import numpy as np
from scipy.linalg import get_lapack_funcs, lapack

from skuda._features.arrays import Matrix
from skuda._features.blocks import by_rows


def product(rows: Matrix, other: np.ndarray) -> np.ndarray:
    return by_rows(lambda part: part @ other, rows)


def gram(rows: np.ndarray) -> np.ndarray:
    """BLAS does half the work where it sees one matrix on both sides."""
    return rows.T @ rows


def at_most_one(values: np.ndarray) -> np.ndarray:
    """Scale values so that their products cannot overflow."""
    return values / (max(values.max(), -values.min()) + 1e-30)


def orthonormal(columns: np.ndarray, squared: bool = False) -> np.ndarray:
    """Return an orthonormal basis of the columns' span; one zero column if they span nothing.

    `squared` is for columns whose sizes differ by the square of what is usual, and takes float64.
    """
    columns = at_most_one(columns)
    if not squared:
        return product(columns, whitening(gram(columns)))
    return product(columns, whitening(gram(columns.astype(float)), 1e-10).astype(columns.dtype))


def whitening(covariance: np.ndarray, least: float = 1e-5) -> np.ndarray:
    """Return uncorrelated axes of unit variance, by a Cholesky factorisation with pivots.

    A column is left out if the others explain all but `least` of the largest variance.
    """
    tolerance = least * float(covariance.diagonal().max()) + 1e-20
    factor, order, rank, _ = lapack.dpstrf(covariance.T, tolerance, lower=True)
    axes = np.zeros((len(covariance), max(rank, 1)), covariance.dtype)
    if covariance.diagonal().max() > tolerance:
        factor = factor[:rank, :rank].astype(covariance.dtype, order="F", copy=False)
        inverse, _ = get_lapack_funcs("trtri", (factor,))(factor, lower=True, overwrite_c=True)
        axes[order[:rank] - 1] = np.triu(inverse.T)
    return axes


def square_root(covariance: np.ndarray) -> np.ndarray:
    """Return R such that R R' is the covariance, which may be singular."""
    return covariance @ whitening(covariance)


def solve(covariance: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Solve by a Cholesky factorisation. scipy's own checks would take as long again."""
    posv = get_lapack_funcs("posv", (covariance, columns))
    _, solution, failed = posv(covariance.T, columns, lower=True)
    # Rounding can leave a nearly singular covariance with a negative eigenvalue.
    return np.linalg.solve(covariance, columns) if failed else solution


def eigh(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenvalues, smallest first, and eigenvectors of a covariance."""
    values, vectors = np.linalg.eigh(matrix)
    return values.clip(min=0), vectors
