"""
A saved model follows a drifting stream
=======================================

Fit once, save the model and let the source go. Each week the sensors drift a little more and one
class grows. A monitor adapts to each batch, learns from ten labels that come a week late, and says
how far to trust it.
"""

import pickle

import matplotlib.pyplot as plt
import numpy as np

from skuda import AdaptedClassifier, Monitor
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
# In production. Apart from ten rows a week, the true states are used only to score.

model = pickle.loads(saved)
monitor, reports, late_labels = Monitor(model, min_accuracy=0.85), [], None
print("week   saved  adapted")
for week in range(1, 9):
    if late_labels is not None:
        monitor.label(*late_labels)
    batch, truth = readings(500, week)
    late_labels = monitor.observe(batch), dict(enumerate(truth[:10]))
    reports.append(monitor.report())
    accuracy = np.mean(monitor.predict(batch) == truth)
    print(f"{week:<4}{model.score(batch, truth):8.1%}{accuracy:9.1%}")

print(f"\n{reports[-1]}\n\nAlarm: {monitor.alarm}")
print(monitor.history()[["labels", "accuracy", "alarm", "explanation"]])
display = ReportsDisplay(reports).plot()
plt.show()
