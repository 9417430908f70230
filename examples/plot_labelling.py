"""
A round of labelling
====================

Ask which target rows are most worth labelling, and adapt with their labels. In this target each
class has moved more than halfway to another, which no method can undo without labels.
"""

import matplotlib.pyplot as plt
import numpy as np

from skuda import AdaptedClassifier, adapt, suggest_rows
from skuda.datasets import make_shifted_features

Xs, ys, X, y = make_shifted_features(800, 1200, 40, 8, shift=0.55, class_sep=6, random_state=0)
Xt, yt, later, later_labels = X[:600], y[:600], X[600:], y[600:]
model = AdaptedClassifier(random_state=0).fit(Xs, ys, Xt)

budgets = [0, 5, 10, 20, 40]
orders = {"Suggested rows": suggest_rows(model, Xt, 40), "Random rows": np.arange(40)}
figure, ax = plt.subplots(layout="constrained")
for name, rows in orders.items():
    # Here yt stands for the person who labels.
    models = [adapt(model, Xt, {row: yt[row] for row in rows[:n]}) for n in budgets]
    scores = [better.score(later, later_labels) for better in models]
    print(f"{name:<16}" + "".join(f"{score:7.1%}" for score in scores))
    ax.plot(budgets, scores, marker="o", label=name)
ax.set(xlabel="Labelled rows", ylabel="Accuracy on later rows", xticks=budgets)
ax.grid(alpha=0.3)
ax.legend()
plt.show()
