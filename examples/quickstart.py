"""
Quickstart
==========

Learn from clean, labelled digits to read tilted, glaring ones that have no labels and in which
some digits are far rarer than others. The target's labels are used only to score.
"""

import numpy as np

from skuda import AdaptedClassifier, ImplicitAlignmentDANN, LADAClassifier, OTClassifier, report
from skuda.baselines import SourceOnlyClassifier
from skuda.datasets import load_shifted_digits

Xs, ys, Xt, yt = load_shifted_digits()
models = {
    "No adaptation": SourceOnlyClassifier(random_state=0),
    "Inference alone": AdaptedClassifier(random_state=0),
    "LADA": LADAClassifier(random_state=0),
    "Implicit alignment": ImplicitAlignmentDANN(random_state=0),
    "Optimal transport": OTClassifier(random_state=0),
}

print("Accuracy on the target")
for name, model in models.items():
    model.fit(Xs, ys, Xt)
    print(f"{name:<20}{model.score(Xt, yt):6.1%}")

# %%
# Each model also estimates how common each class is in the target.

shares = {"True": np.bincount(yt) / len(yt)}
shares |= {name: model.target_prior_ for name, model in models.items()}

print("\nShare of each digit in the target")
print(" " * 20 + "".join(f"{digit:5}" for digit in np.unique(ys)))
for name, values in shares.items():
    print(f"{name:<20}" + "".join(f"{share:5.0%}" for share in values))

# %%
# With no labels you could not have scored them. A report says how far to trust a model.

print(f"\n{report(models['LADA'], Xt)}")
