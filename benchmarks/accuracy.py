"""Score the estimators, the peers and LADA's ablations, and print docs/results.md's tables.

    python benchmarks/accuracy.py FOLDER [--picture docs/images/accuracy.png]

FOLDER holds the feature files that suites.py names.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from peers import SPL, Logistic
from report import print_table
from sklearn.base import clone
from suites import OFFICE, Task, load, make_suites

from skuda import ImplicitAlignmentDANN, LADAClassifier, OTClassifier
from skuda.baselines import DANNClassifier
from skuda.model_selection import imbalance_curve, sample_open_set
from skuda.plot import ImbalanceCurveDisplay


def lada(**params: Any) -> LADAClassifier:
    return LADAClassifier(random_state=0, **params)


METHODS = {
    "LADA": lada(),
    "Implicit alignment": ImplicitAlignmentDANN(random_state=0),
    "OT": OTClassifier(random_state=0),
    "No adaptation": Logistic(),
    "SPL": SPL(),
}
VARIANTS = {
    'predict_for="mean_recall"': lada(predict_for="mean_recall"),
    "scale=False": lada(scale=False),
    'init="source"': lada(init="source"),
    "n_steps=0": lada(n_steps=0),
    'codes="none"': lada(codes="none"),
    "resample_source=False": lada(resample_source=False),
    "n_players=2": lada(n_players=2),
    'init="source", resample_source=False': lada(init="source", resample_source=False),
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


def score_suites(folder: Path) -> Iterator[dict[str, Any]]:
    for suite, tasks in make_suites(folder).items():
        for number, task in enumerate(tasks()):
            shares = pd.Series(task.yt).value_counts()
            models = (
                METHODS | VARIANTS | {"target_prior= the true shares": lada(target_prior=shares)}
            )
            if suite == "office":  # 2,048 components are too slow for every suite
                models["n_components=None"] = lada(n_components=None)
            for name, model in models.items():
                yield {"suite": suite, "task": number, "method": name} | score(clone(model), task)


def print_tables(results: pd.DataFrame) -> None:
    results = results.set_index(["suite", "task"])
    plain = results[results.method == "No adaptation"].accuracy
    results["tasks harmed"] = (
        100.0 * (results.accuracy.to_numpy() < plain[results.index] - 5).to_numpy()
    )
    by_suite = results.groupby(["suite", "method"], sort=False).mean()
    cells = by_suite.accuracy.map("{:.1f}".format) + by_suite.balanced.map(" / {:.1f}".format)
    print_table(cells.unstack().loc[results.index.unique("suite"), list(METHODS)], "suite")
    print_table(by_suite.groupby("method", sort=False).mean().drop("n_components=None"), "mean")
    print_table(by_suite.loc["office"].loc[["LADA", "n_components=None"]], "office")


def print_open_set(folder: Path) -> None:
    rows = []
    for seed, pair in enumerate(OFFICE):
        (Xs, ys), (Xt, yt) = (load(folder / name) for name in pair)
        model = lada(unknown_label="unknown")
        closed = model.fit(Xs, ys, Xt).score(Xt, yt)
        source, target = sample_open_set(ys, yt, known=10, unknown=11, random_state=seed)
        Xs, ys, Xt, yt = Xs[source], ys[source], Xt[target], yt[target]
        yt = np.where(np.isin(yt, ys), yt, "unknown")
        recall = pd.Series(model.fit(Xs, ys, Xt).predict(Xt) == yt).groupby(yt).mean()
        unknown, known = recall["unknown"], recall.drop("unknown").mean()
        rows.append([known, unknown, 2 * known * unknown / (known + unknown), closed])
    names = ["known recall", "unknown recall", "H-score", "accuracy with no unknown rows"]
    print_table(100 * pd.DataFrame([np.mean(rows, axis=0)], ["office"], names), "open set")


def draw_curve(folder: Path, picture: Path) -> None:
    models = METHODS | {"DANN": DANNClassifier()}
    data = *load(folder / "office31_amazon.npz"), *load(folder / "office31_webcam.npz")
    results = imbalance_curve(models, *data, imbalances=[None, 0.3, 0.6, 1.0], random_state=0)
    display = ImbalanceCurveDisplay.from_results(results)
    display.ax_.set_title("Office-31, amazon to webcam, ResNet-50 features")
    display.figure_.savefig(picture, dpi=110, bbox_inches="tight")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--picture", type=Path, help="draw the README's picture instead")
    parser.add_argument("--csv", type=Path, help="also write every task's scores here")
    args = parser.parse_args()
    if args.picture:
        draw_curve(args.folder, args.picture)
    else:
        scores = pd.DataFrame(score_suites(args.folder))
        if args.csv:
            scores.to_csv(args.csv, index=False)
        print_tables(scores)
        print_open_set(args.folder)
