"""Score the estimators, the peers and LADA's ablations, and print docs/results.md's tables.

    python benchmarks/accuracy.py FOLDER

FOLDER holds the feature files that suites.py names.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from peers import SPL, Logistic
from report import print_table
from sklearn.base import clone
from suites import Task, make_suites

from skuda import AdaptedClassifier, ImplicitAlignmentDANN, LADAClassifier, OTClassifier


def lada(**params: Any) -> LADAClassifier:
    return LADAClassifier(random_state=0, **params)


METHODS = {
    "Adapted": AdaptedClassifier(random_state=0),
    "LADA": lada(),
    "Implicit alignment": ImplicitAlignmentDANN(random_state=0),
    "OT": OTClassifier(random_state=0),
    "No adaptation": Logistic(),
    "SPL": SPL(),
}
VARIANTS = {
    "LADA, n_steps=0": lada(n_steps=0),
    'LADA, init="source"': lada(init="source"),
    'Adapted, predict_for="mean_recall"': AdaptedClassifier(
        predict_for="mean_recall", random_state=0
    ),
}


def score(model: Any, task: Task) -> dict[str, float]:
    proba = model.fit(task.Xs, task.ys, task.Xt).predict_proba(task.Xt)
    predicted = model.classes_[proba.argmax(axis=1)]
    rows = pd.DataFrame({"right": predicted == task.yt, "confidence": proba.max(axis=1)})
    estimated = getattr(model, "target_prior_", (predicted[:, None] == model.classes_).mean(axis=0))
    true = (task.yt[:, None] == model.classes_).mean(axis=0)
    bins = rows.groupby(np.minimum(10 * rows.confidence, 9).astype(int)).sum()
    return {
        "accuracy": 100 * rows.right.mean(),
        "balanced": 100 * rows.right.groupby(task.yt).mean().mean(),
        "share error": 100 * np.abs(estimated - true).sum() / 2,
        "calibration error": 100 * (bins.right - bins.confidence).abs().sum() / len(rows),
    }


def score_suite(folder: Path, suite: str) -> pd.DataFrame:
    rows = []
    for number, task in enumerate(make_suites(folder)[suite]()):
        told = AdaptedClassifier(target_prior=pd.Series(task.yt).value_counts(), random_state=0)
        for name, model in (METHODS | VARIANTS | {"Adapted, given the true shares": told}).items():
            rows.append(
                {"suite": suite, "task": number, "method": name} | score(clone(model), task)
            )
    return pd.DataFrame(rows)


def print_tables(results: pd.DataFrame) -> None:
    results = results.set_index(["suite", "task"])
    plain = results[results.method == "No adaptation"].accuracy
    results["tasks harmed"] = (
        100.0 * (results.accuracy.to_numpy() < plain[results.index] - 5).to_numpy()
    )
    by_suite = results.groupby(["suite", "method"], sort=False).mean()
    cells = by_suite.accuracy.map("{:.1f}".format) + by_suite.balanced.map(" / {:.1f}".format)
    print_table(cells.unstack().loc[results.index.unique("suite"), list(METHODS)], "suite")
    print_table(by_suite.groupby("method", sort=False).mean(), "mean")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--csv", type=Path, help="also write every task's scores here")
    args = parser.parse_args()
    jobs = (delayed(score_suite)(args.folder, suite) for suite in make_suites(args.folder))
    scores = pd.concat(Parallel(n_jobs=-1)(jobs))
    if args.csv:
        scores.to_csv(args.csv, index=False)
    print_tables(scores)
