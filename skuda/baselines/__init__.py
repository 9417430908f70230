"""The methods that the two papers compare with, on the same preprocessing and training loop."""

from skuda.baselines._adda import ADDAClassifier
from skuda.baselines._coral import CORALClassifier
from skuda.baselines._dann import DANNClassifier, MDDClassifier
from skuda.baselines._explicit_alignment import ExplicitAlignmentDANN
from skuda.baselines._iwan import IWANClassifier
from skuda.baselines._san import SANClassifier
from skuda.baselines._source_only import SourceOnlyClassifier

__all__ = [
    "ADDAClassifier",
    "CORALClassifier",
    "DANNClassifier",
    "ExplicitAlignmentDANN",
    "IWANClassifier",
    "MDDClassifier",
    "SANClassifier",
    "SourceOnlyClassifier",
]
