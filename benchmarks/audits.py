"""Score `Audit` beside a plain random sample with Clopper and Pearson's intervals.

python benchmarks/audits.py FOLDER
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from mapie.classification import SplitConformalClassifier
from report import print_table
from scipy.stats import binomtest
from shifts import on_shifts
from suites import Task

from skuda import AdaptedClassifier, Audit

BUDGETS, N_DRAWS, LEAST_ROWS = (50, 100, 200), 5, 400


def plain_width(hits: np.ndarray) -> float:
    return np.mean([np.ptp(binomtest(k, len(hits)).proportion_ci(0.9)) for k in hits.sum(axis=0)])


def score(task: Task) -> list[dict[str, Any]]:
    Xs, ys, Xt, yt = task
    if len(yt) < LEAST_ROWS:
        return []
    model, rows = AdaptedClassifier(random_state=0).fit(Xs, ys, Xt), []
    truth, said = (labels[:, None] == model.classes_ for labels in (yt, model.predict(Xt)))
    hits = {"accuracy": (truth & said).any(axis=1, keepdims=True), "shares": truth}
    right = {name: values.mean(axis=0) for name, values in hits.items()}
    with np.errstate(invalid="ignore"):
        for name, among in [("precision", said), ("recall", truth)]:
            right[name] = (truth & said).sum(axis=0) / among.sum(axis=0)
    for seed in range(N_DRAWS):
        audit, plain = Audit(model, Xt, seed), np.random.default_rng(seed).permutation(len(yt))
        drawn = np.empty(0, int)
        for n, more in zip(BUDGETS, np.diff(np.r_[0, BUDGETS]), strict=True):
            drawn = np.r_[drawn, audit.draw(more)]
            audit.label({row: yt[row] for row in drawn})
            found, row = audit.report(), {"labels": n}
            for name, value in right.items():
                low, high = np.reshape(getattr(found, f"{name}_interval"), (-1, 2)).T
                row[f"{name} covered"] = np.mean(((low <= value) & (value <= high))[value >= 0])
                if name in hits:
                    row[f"{name} width"] = np.mean(high - low)
                    row[f"plain {name}"] = plain_width(hits[name][plain[:n]])
            above = model.target_proba_.max(axis=1) >= (audit.threshold(0.95) or np.inf)
            missed = above.any() and hits["accuracy"][above].mean() < 0.95
            sets = SplitConformalClassifier(model, 0.9).conformalize(Xt[drawn], yt[drawn])
            row["MAPIE's sets covered"] = sets.predict_set(Xt)[1][..., 0][truth].mean()
            rows.append(row | {"threshold missed": float(missed), "automated": above.mean()})
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=7)
    args = parser.parse_args()
    results = on_shifts(score, args.folder, args.seed, ["shares", "both", "selected", "broken"])
    table = results.groupby("labels").mean(numeric_only=True)
    for name in ("accuracy", "shares"):
        table[f"{name} width"] /= table.pop(f"plain {name}")
    print_table(100 * table.rename(index=str).T, "labels")
