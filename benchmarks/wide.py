"""Score the estimators on shifts of every kind, as points of accuracy over `peers.Plain`.

    python benchmarks/wide.py FOLDER            # without labels
    python benchmarks/wide.py FOLDER --labels   # with a few, beside the usual practice
    python benchmarks/wide.py FOLDER --small    # adapted to a few rows, and scored on later ones

FOLDER/wide has a folder per data set, and in it an .npz file with X and y per domain.
"""

import argparse
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from accuracy import score
from peers import SPL, Logistic, Plain, usual_practice
from report import print_table
from shifts import HARD, MOVED, UNMOVED, by_scenario, on_shifts
from suites import Task

from skuda import AdaptedClassifier, LADAClassifier, OTClassifier, adapt, suggest_rows

SMALL_SIZES = 1, 3, 10, 19, 20, 40, 80


def without_labels(task: Task) -> list[dict[str, Any]]:
    models = {"Plain": Plain(), "Logistic": Logistic(), "SPL": SPL()}
    models |= {"Adapted": AdaptedClassifier(random_state=0)}
    models |= {"LADA": LADAClassifier(random_state=0), "OT": OTClassifier(random_state=0)}
    rows = [{"method": name} | score(model, task) for name, model in models.items()]
    return [row | compared(row["accuracy"], rows[0]["accuracy"]) for row in rows]


def with_labels(task: Task) -> list[dict[str, Any]]:
    """Rows that were labelled are left out of each score, and of Plain's beside it."""
    Xs, ys, Xt, yt = task
    plain, model = (
        Plain().fit(Xs, ys).predict(Xt),
        AdaptedClassifier(random_state=0).fit(Xs, ys, Xt),
    )
    suggested, found = suggest_rows(model, Xt, min(50, len(yt) // 2)), []
    for budget in (10, 20, 50):
        n = min(budget, len(suggested))
        results = {"the usual practice": usual_practice(Xs, ys, Xt, yt, n)}
        for name, rows in {
            "adapt, random rows": np.arange(n),
            "adapt, suggested": suggested[:n],
        }.items():
            results[name] = rows, adapt(model, Xt, {row: yt[row] for row in rows}).predict(Xt)
        for name, (rows, predicted) in results.items():
            scores = (100 * np.delete(labels == yt, rows).mean() for labels in (predicted, plain))
            found.append({"method": name, "labels": f"{budget} labels"} | compared(*scores))
    return found


def small_targets(task: Task) -> list[dict[str, Any]]:
    """The gain is over skuda's own unadapted model, whose lead on Plain would hide harm."""
    Xs, ys, Xt, yt = task
    if len(yt) < 2 * SMALL_SIZES[-1]:
        return []
    model, later = AdaptedClassifier(random_state=0).fit(Xs, ys, Xs), slice(SMALL_SIZES[-1], None)
    models = [model, *(adapt(model, Xt[:size]) for size in SMALL_SIZES)]
    unadapted, *scores = (100 * each.score(Xt[later], yt[later]) for each in models)
    return [
        {"rows": str(size)} | compared(score, unadapted)
        for size, score in zip(SMALL_SIZES, scores, strict=True)
    ]


def compared(accuracy: float, plain: float) -> dict[str, float]:
    return {"gain": accuracy - plain, "harmed": 100.0 * (accuracy < plain - 5)}


def draw_gains(gains: pd.DataFrame, path: Path) -> None:
    """`gains` has a row per data set and a column per method."""
    gains = gains.sort_values("Adapted", ascending=False)
    names = [name.replace("_", " ") for name in gains.index]
    figure, ax = plt.subplots(figsize=(9, 4), layout="constrained")
    bars = ax.bar(names, gains.Adapted, color="#0072B2", label="skuda's AdaptedClassifier")
    (dots,) = ax.plot(names, gains.SPL, "o", color="#E69F00", label="SPL, a published method")
    ax.axhline(0, color="black", linewidth=0.8)
    ax.set(ylabel="Points of accuracy over not adapting", xlim=(-0.7, len(names) - 0.3))
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(handles=[bars, dots], frameon=False)
    plt.setp(ax.get_xticklabels(), rotation=45, ha="right", rotation_mode="anchor")
    figure.savefig(path, dpi=100)


def main(folder: Path, labels: bool, small: bool, seed: int, picture: Path | None) -> None:
    if small:
        results = on_shifts(small_targets, folder, seed, [*UNMOVED, "moved", "both", "broken"])
        print_table(
            by_scenario(results, "rows").groupby("rows", sort=False).mean().T, "target rows"
        )
        return
    if labels:
        results = by_scenario(
            on_shifts(with_labels, folder, seed, ["moved", "both"]), "method", "labels"
        )
        means = results.groupby(["method", "labels"], sort=False).mean()
        for column in means:
            print_table(means[column].unstack(sort=False), column)
        return
    results = on_shifts(without_labels, folder, seed, UNMOVED + MOVED + HARD)
    means = by_scenario(results, "method")
    for column in ("gain", "harmed"):
        print_table(means[column].unstack()[UNMOVED + MOVED + HARD], column)
    print_table(
        means.drop(HARD, level="scenario").groupby("method").mean(), "mean of the first six"
    )
    by_data = by_scenario(results[~results.scenario.isin(HARD)], "data", "method").gain
    print_table(gains := by_data.groupby(["data", "method"]).mean().unstack(), "gain")
    if picture:
        draw_gains(gains, picture)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--labels", action="store_true")
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--picture", type=Path, help="draw each data set's gain here")
    main(**vars(parser.parse_args()))
