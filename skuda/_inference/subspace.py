"""Let a model of wide rows keep only the axes that it needs to learn the inference.

Most of a prediction's time is the product with those axes.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from skuda._constants import LEADING_COMPONENTS, ROWS_PER_COMPONENT, SUBSPACE_SHRINKAGE
from skuda._features.algebra import gram, orthonormal, product
from skuda._features.arrays import normalised, squared_lengths
from skuda._features.projection import Projection, principal_axes
from skuda._features.quantising import quantised
from skuda._features.views import Gaussians
from skuda._inference.experts.gaussians import discriminant_axes
from skuda._inference.experts.neighbours import directions
from skuda._inference.infer import Inference


def discriminative_subspace(
    inference: Inference, rng: np.random.Generator
) -> tuple[Projection, Gaussians]:
    """Return the part of the shared space that leads, or tells either domain's classes apart."""
    target = inference.target
    projection, source = target.space
    n_leading = int(np.clip(len(target.rows) // ROWS_PER_COMPONENT, *LEADING_COMPONENTS))
    is_narrower = n_leading + 2 * inference.proba.shape[1] < source.means.shape[1]
    is_learned = inference.source_term.weight < 1 or inference.corrected
    if projection.axes is None or not (is_narrower and is_learned):
        return target.space

    Z, center = target.Z, target.Z.mean(axis=0)
    inferred = Gaussians(normalised(inference.proba.T) @ Z, gram(Z - center) / len(Z))
    wanted = (
        principal_axes(Z, center, n_leading, rng),
        discriminant_axes(inferred, SUBSPACE_SHRINKAGE),
        discriminant_axes(source),
    )
    turn = orthonormal(directions(np.hstack(wanted).T).T)
    length = float(np.sqrt(squared_lengths(Z @ turn).mean())) or 1.0
    axes, radius = product(projection.axes, turn), projection.radius * length
    axes = quantised(axes) if sparse.issparse(target.scaled) else axes
    projection = replace(projection, axes=axes, center=projection.center @ turn, radius=radius)
    turn /= length
    return projection, Gaussians(source.means @ turn, turn.T @ source.covariance @ turn)
