"""
Accuracy as the class imbalance grows
=====================================

Draw ever more skewed samples of a labelled target, fit each estimator on the same samples, and
plot the mean and one standard deviation. Sinkhorn transport forces the source's class shares on
the target, so it suffers most from skew.
"""

import matplotlib.pyplot as plt

from skuda import LADAClassifier, OTClassifier
from skuda.baselines import SourceOnlyClassifier
from skuda.datasets import load_shifted_digits
from skuda.model_selection import imbalance_curve
from skuda.plot import ImbalanceCurveDisplay, PriorErrorDisplay

Xs, ys, Xt, yt = load_shifted_digits()
estimators = {
    "LADA": LADAClassifier(),
    "Sinkhorn transport": OTClassifier(solver="sinkhorn"),
    "No adaptation": SourceOnlyClassifier(),
}
results = imbalance_curve(
    estimators, Xs, ys, Xt, yt, imbalances=[0, 0.5, 1], n_repeats=2, random_state=0, verbose=False
)
accuracy = ImbalanceCurveDisplay.from_results(results)

# %%
# The same fits tell how far each estimate of the target's class shares is from the truth.

prior_error = PriorErrorDisplay.from_results(results)
plt.show()
