"""
A saved model follows a drifting stream
=======================================

Fit once, save the model and let the source go. Each week the sensors drift a little more and one
class grows. The saved model is adapted to each batch, and a report says how far to trust it.
"""

import pickle

import matplotlib.pyplot as plt
import numpy as np

from skuda import AdaptedClassifier, adapt, report
from skuda.plot import ReportsDisplay

rng = np.random.default_rng(0)
states = np.array(["healthy", "loose", "worn"])
signatures, drift = 3.5 * np.eye(3, 12), np.r_[0.5, -0.3, rng.normal(0, 0.2, 10)]


def readings(n_rows, week):
    worn = 0.2 + 0.04 * week
    codes = rng.choice(3, n_rows, p=[0.8 - worn, 0.2, worn])
    X = signatures[codes] + max(week - 2, 0) * drift + rng.normal(size=(n_rows, 12))
    return X, states[codes]


Xs, ys = readings(1500, week=0)
saved = pickle.dumps(AdaptedClassifier(random_state=0).fit(Xs, ys, Xs))
del Xs, ys

# %%
# In production. The true states are used only to score.

model, reports = pickle.loads(saved), []
print("week   saved  adapted")
for week in range(1, 9):
    batch, truth = readings(500, week)
    current = adapt(model, batch)
    reports.append(report(current, batch))
    print(f"{week:<4}{model.score(batch, truth):8.1%}{current.score(batch, truth):9.1%}")

print(f"\n{reports[-1]}")
display = ReportsDisplay(reports).plot()
plt.show()
