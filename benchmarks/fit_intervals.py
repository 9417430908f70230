"""Fit skuda/_inference/interval_weights.py, and give the coverage on data sets left out.

python benchmarks/fit_intervals.py FOLDER [--write]
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from fit_trust import SEED
from joblib import Memory
from report import print_table
from scipy import stats
from scipy.optimize import minimize
from shifts import on_shifts
from suites import Task

from skuda import AdaptedClassifier, adapt, suggest_rows
from skuda._constants import SHIFT_FREEDOM
from skuda._inference import interval_weights
from skuda._inference.infer import infer
from skuda._workflow.batch import read_batch
from skuda._workflow.report import judge_batch

PENALTY = 0.02
LEVELS = 0.5, 0.9, 0.99


def estimates_and_truths(task: Task) -> list[dict[str, Any]]:
    Xs, ys, Xt, yt = task
    unadapted = AdaptedClassifier(random_state=0).fit(Xs, ys, Xs)
    adapted, rng = adapt(unadapted, Xt), np.random.default_rng(0)
    suggested = {row: yt[row] for row in suggest_rows(adapted, Xt, min(20, len(yt) // 2))}
    drawn = {row: yt[row] for row in rng.permutation(len(yt))[: min(100, len(yt) // 2)]}
    cases = {
        "adapted": (adapted, None),
        "unadapted": (unadapted, None),
        "20 suggested": (adapt(adapted, Xt, suggested), suggested),
        "100 at random": (adapted, drawn),
    }
    rows = []
    for case, (model, labels) in cases.items():
        target = read_batch(model, model, Xt, labels)
        accuracy, before = model.score(Xt, yt), model.classes_[target.as_is.argmax(axis=1)]
        truths = {
            "shares": np.mean(yt[:, None] == model.classes_, axis=0),
            "accuracy": accuracy,
            "gain": accuracy - target.mean(before == yt[target.rows]),
        }
        for name, found in judge_batch(model, infer(target))[2].items():
            rows.append({"case": case, "name": name, "estimate": found, "truth": truths[name]})
    return rows


def collect(folder: Path) -> pd.DataFrame:
    return on_shifts(estimates_and_truths, folder, SEED, n_pairs=6)


def fit(rows: pd.DataFrame) -> tuple[float, ...]:
    """Maximise the errors' likelihood under Student's law."""
    parts, sizes = [], rows.groupby("data").data.transform("size")
    for row, size in zip(rows.itertuples(), sizes, strict=True):
        found = row.estimate
        if found.exposure > 0 and np.all(found.high > found.low):
            error = np.ravel(found.angle(row.truth) - found.angle(found.value)) / found.exposure
            weight = np.full(len(error), 1 / size / len(error))
            parts.append(np.c_[error, weight, np.atleast_2d(found.signs)])
    errors, weights, *signs = np.vstack(parts).T
    signs, weights = np.array(signs).T, weights / weights.sum()

    def loss(values: np.ndarray) -> float:
        fit = stats.t.logpdf(errors, SHIFT_FREEDOM, scale=np.exp(signs @ values))
        return PENALTY * values[1:] @ values[1:] - weights @ fit

    return tuple(minimize(loss, np.zeros(signs.shape[1])).x.round(2).tolist())


def coverage(row: Any, weights: tuple[float, ...]) -> dict[str, float]:
    scores = {}
    for level in LEVELS:
        low, high = row.estimate.interval(weights, level).T
        scores[f"covered at {level}"] = np.mean(
            (low - 1e-9 <= row.truth) & (row.truth <= high + 1e-9)
        )
    low, high = row.estimate.interval(weights, 0.9).T
    return scores | {
        "width at 0.9": np.mean(high - low),
        "bias": np.mean(row.estimate.value - row.truth),
    }


def main(folder: Path, write: bool, cached: Callable) -> None:
    rows = cached(collect)(folder)
    rows["features"] = np.where(rows.scenario.isin(["same", "shares"]), "unmoved", "moved")
    scores = {}
    for (name, data), own in rows.groupby(["name", "data"]):
        weights = fit(rows[(rows.name == name) & (rows.data != data)])
        scores |= {row.Index: coverage(row, weights) for row in own.itertuples()}
    table = rows[["name", "features", "case", "data"]].join(100 * pd.DataFrame(scores).T)
    table = (
        table.groupby(["name", "features", "case", "data"]).mean().groupby(level=[0, 1, 2]).mean()
    )
    print_table(table.set_axis([", ".join(key) for key in table.index]), "left out")
    if write:
        path = Path(interval_weights.__file__)
        spreads = {name: fit(own) for name, own in rows.groupby("name")}
        path.write_text(f'"""{interval_weights.__doc__}"""\n\nSPREADS = {spreads}\n')


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--write", action="store_true", help="replace the package's weights")
    parser.add_argument("--cache", help="a folder that keeps the estimates between runs")
    args = parser.parse_args()
    main(args.folder, args.write, Memory(args.cache, verbose=0).cache)
