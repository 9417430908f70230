"""
Tune a pipeline without target labels
=====================================

One search tunes a scaler and an estimator, and compares the three estimators by swapping the
pipeline's last step. A search's default score is accuracy on the *source*, so give it
:func:`~skuda.metrics.target_scorer`. That needs no held-out rows, so
:class:`~skuda.model_selection.NoSplit` fits each candidate once.
"""

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler

from skuda import ImplicitAlignmentDANN, LADAClassifier, OTClassifier
from skuda.datasets import load_shifted_digits
from skuda.metrics import target_scorer
from skuda.model_selection import NoSplit

Xs, ys, Xt, yt = load_shifted_digits()

pipeline = Pipeline([("scaler", MaxAbsScaler()), ("model", LADAClassifier())])
grid = [
    {"model": [LADAClassifier(random_state=0)], "scaler": [MaxAbsScaler(), "passthrough"]},
    {"model": [ImplicitAlignmentDANN(random_state=0)], "model__discrepancy": ["dann", "mdd"]},
    {"model": [OTClassifier(random_state=0)], "model__solver": ["unbalanced", "sinkhorn"]},
]
search = GridSearchCV(pipeline, grid, scoring=target_scorer, cv=NoSplit())
search.fit(Xs, ys, model__Xt=Xt)  # Xt goes through the fitted scaler too

print("Candidates by target_scorer, best first")
results = search.cv_results_
for index in np.argsort(results["rank_test_score"], kind="stable"):
    settings = dict(results["params"][index])
    name = type(settings.pop("model")).__name__
    print(f"{results['mean_test_score'][index]:.3f}  {name:<22} {settings}")

# %%
# The score ranks candidates, but does not estimate accuracy. The target's labels, which the
# search never saw, tell how good its pick is.

print(f"\nAccuracy of the pick on the target: {np.mean(search.predict(Xt) == yt):.1%}")
