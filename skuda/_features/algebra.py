"""Products, factorisations and solves, in the forms that are quickest at a few hundred columns."""

import numpy as np
from scipy.linalg import get_lapack_funcs, lapack

from skuda._features.arrays import Matrix
from skuda._features.blocks import by_rows


def product(rows: Matrix, other: np.ndarray) -> np.ndarray:
    return by_rows(lambda part: part @ other, rows)


def orthonormal(columns: np.ndarray) -> np.ndarray:
    """Return an orthonormal basis of the columns' span; one zero column if they span nothing."""
    columns = columns / (abs(columns).max() + 1e-30)
    return product(columns, whitening(columns.T @ columns))


def whitening(covariance: np.ndarray, least: float = 1e-5) -> np.ndarray:
    """Return uncorrelated axes of unit variance, by a Cholesky factorisation with pivots.

    A column is left out if the others explain all but `least` of the largest variance.
    """
    tolerance = least * float(covariance.diagonal().max()) + 1e-20
    factor, order, rank, _ = lapack.dpstrf(covariance, tolerance)
    axes = np.zeros((len(covariance), max(rank, 1)), covariance.dtype)
    if covariance.diagonal().max() > tolerance:
        axes[order[:rank] - 1] = np.triu(lapack.dtrtri(factor[:rank, :rank])[0])
    return axes


def square_root(covariance: np.ndarray) -> np.ndarray:
    """Return R such that R R' is the covariance, which may be singular."""
    return covariance @ whitening(covariance)


def solve(matrix: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """numpy's would widen float32 to float64, and take twice as long."""
    return get_lapack_funcs("gesv", (matrix, columns))(matrix, columns)[2]


def eigh(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenvalues, smallest first, and eigenvectors of a covariance."""
    values, vectors = np.linalg.eigh(matrix)
    return values.clip(min=0), vectors
