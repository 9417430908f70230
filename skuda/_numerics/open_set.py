"""Find target rows that resemble no source class."""

from torch import Tensor
from torch.nn import functional as F

from skuda._numerics.discriminant import ClassModel
from skuda._numerics.linalg import covariance_power
from skuda._numerics.neighbours import NeighbourGraph

MATCH = 0.4  # a known row is at least this similar to its class, relative to the best matches


def find_unknown(Zt: Tensor, source: ClassModel, graph: NeighbourGraph) -> Tensor:
    """Return a mask of the rows whose neighbourhood matches no class mean well."""
    whiten = covariance_power(source.covariance, -0.5, shrinkage=0.3)
    rows = F.normalize((Zt - Zt.mean(0)) @ whiten)
    classes = F.normalize((source.means - source.means.mean(0)) @ whiten)
    similarity = graph.smooth(rows @ classes.T, reach=0.85, hops=8)
    best, nearest = similarity.max(1)
    n_best = max(1, len(rows) // (3 * len(classes)))
    level = similarity.topk(n_best, dim=0).values.mean(0)[nearest]
    return best < MATCH * (level + level.mean()) / 2
