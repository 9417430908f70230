"""Fit skuda/_inference/intervals/weights.py, and give the coverage on data sets left out.

python benchmarks/fit_intervals.py FOLDER [--write]
"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from fit_gating import SEED
from joblib import Memory, Parallel, delayed
from report import print_table
from scipy.optimize import minimize
from shifts import MOVED, UNMOVED, on_shifts
from suites import Task

from skuda import AdaptedClassifier, adapt, suggest_rows
from skuda._features.arrays import one_hot
from skuda._inference.intervals import weights
from skuda._inference.intervals.estimate import SIDES, Estimate, Spread
from skuda._inference.intervals.quantities import Predictions, as_rate
from skuda._workflow.batch import read_batch
from skuda._workflow.judgement import judge_batch

PENALTIES = 0.03, 0.2  # on what a feature does to both sides alike, and on their difference
MISS_WEIGHT = 20  # the interval score's, at 90%
LEVELS = 0.5, 0.9, 0.99
FOLDS = 11


def estimates_and_truths(task: Task) -> list[dict[str, Any]]:
    Xs, ys, Xt, yt = task
    with warnings.catch_warnings(action="ignore"):
        unadapted = AdaptedClassifier(random_state=0).fit(Xs, ys)
    adapted, rng = adapt(unadapted, Xt), np.random.default_rng(0)
    suggested = {row: yt[row] for row in suggest_rows(adapted, Xt, min(20, len(yt) // 2))}
    drawn = {row: yt[row] for row in rng.permutation(len(yt))[: min(100, len(yt) // 2)]}
    cases = {
        "adapted": (adapted, None),
        "unadapted": (unadapted, None),
        "20 suggested": (adapt(adapted, Xt, suggested), suggested),
        "100 at random": (adapted, drawn),
    }
    classes = one_hot(adapted.classes_.searchsorted(yt), len(adapted.classes_))
    before, rows = unadapted.predict_proba(Xt).argmax(axis=1), []
    for case, (model, labels) in cases.items():
        _, batch = judge_batch(model, model._explain(read_batch(model, model, Xt, labels)))
        said = Predictions(model.predict_proba(Xt).argmax(axis=1), before)
        for name, found in batch.estimates.items():
            members, outcomes = as_rate(name, said, classes)
            with np.errstate(invalid="ignore"):
                truth = (members * outcomes).sum(axis=0, dtype=float) / members.sum(axis=0)
            if name == "gain":
                truth = (members * (2 * outcomes - 1)).mean(axis=0, dtype=float)
            rows.append({"case": case, "name": name, "found": found, "truth": truth})
    return rows


def collect(folder: Path, seed: int) -> pd.DataFrame:
    scenarios = [*UNMOVED, *MOVED, "selected", "broken"]
    return on_shifts(estimates_and_truths, folder, seed, scenarios, n_pairs=6)


def flattened(rows: pd.DataFrame) -> tuple[Estimate, pd.DataFrame]:
    """Return one estimate of all the numbers that have a truth, and a table with a row for each."""
    kept = [np.isfinite(truth) for truth in rows.truth]

    def joined(parts: list[Any]) -> Any:
        if is_dataclass(first := parts[0]):
            names = [field.name for field in fields(first)]
            return replace(first, **joined([{n: getattr(p, n) for n in names} for p in parts]))
        if isinstance(first, dict):
            return {name: joined([part[name] for part in parts]) for name in first}
        pairs = zip(parts, kept, strict=True)
        return np.concatenate([np.broadcast_to(p, k.shape + np.shape(p)[1:])[k] for p, k in pairs])

    sizes = np.array([k.sum() for k in kept])
    table = rows.iloc[np.arange(len(rows)).repeat(sizes)].reset_index()
    table = table.assign(truth=joined(rows.truth.tolist()), weight=(1 / sizes).repeat(sizes))
    table["weight"] /= table.groupby(["data", "scenario", "case"]).weight.transform("sum")
    return joined(rows.found.tolist()), table


def fit(rows: pd.DataFrame) -> Spread:
    """Minimise the interval score at 0.9: the width, plus a penalty on the distance of a miss."""
    found, table = flattened(rows[[found.exposure > 0 for found in rows.found]])
    found = replace(found, evidence=replace(found.evidence, size=np.zeros(1)))
    features = np.array(list(found.meta_features.values()))
    center, scale = features[1:].mean(axis=1), np.r_[1, features[1:].std(axis=1) + 1e-6]
    cases, truth = pd.factorize(table.case)[0], table.truth.to_numpy()[:, None]

    def spread(values: np.ndarray) -> dict[str, np.ndarray]:
        both, difference = values.reshape(2, -1, 1)
        slopes = (both + SIDES * difference) / scale[:, None]
        slopes[0] -= 2.5 + center @ slopes[1:]
        return dict(zip(found.meta_features, slopes, strict=True))

    def loss(values: np.ndarray) -> float:
        beyond = SIDES * (found.interval(spread(values), 0.9) - truth)
        score = (beyond + MISS_WEIGHT * 0.003 * np.logaddexp(0, -beyond / 0.003)).sum(axis=1)
        # Logarithms, so that the cases with many labels and narrow intervals count as much.
        by_case = np.log(np.bincount(cases, score * table.weight))
        return by_case.mean() + PENALTIES @ np.square(values.reshape(2, -1)[:, 1:]).sum(axis=1)

    best = minimize(loss, np.zeros(2 * len(scale)), options={"eps": 1e-5, "gtol": 3e-3}).x
    return {name: tuple(pair.round(3).tolist()) for name, pair in spread(best).items()}


def left_out(rows: pd.DataFrame, held: pd.Series) -> pd.DataFrame:
    spread, (found, table) = fit(rows[~held]), flattened(rows[held])
    for level in LEVELS:
        low, high = found.interval(spread, level).T
        table[f"covered at {level}"] = (low <= table.truth) & (table.truth <= high)
    width = np.ptp(found.interval(spread, 0.9), axis=1)
    return table.assign(**{"width at 0.9": width, "bias": found.value(spread) - table.truth})


def main(folder: Path, write: bool, cached: Callable) -> None:
    rows = cached(collect)(folder, SEED)
    folds = pd.Series(pd.factorize(rows.data)[0] % FOLDS)
    jobs = [(own, folds[own.index] == n) for _, own in rows.groupby("name") for n in range(FOLDS)]
    table = pd.concat(Parallel(n_jobs=-1)(delayed(left_out)(*job) for job in jobs))
    table["features"] = np.where(table.scenario.isin(MOVED), "moved", "unmoved")
    scores = [*(f"covered at {level}" for level in LEVELS), "width at 0.9", "bias"]
    table[scores] = 100 * table[scores].mul(table.weight, axis=0)
    for keys, chosen in [
        (["name", "features", "case"], table),
        (["name", "case", "scenario"], table.query("name == 'accuracy' and case != 'unadapted'")),
    ]:
        sums = chosen.groupby(keys)[[*scores, "weight"]].sum()
        means = sums[scores].div(sums.weight, axis=0)
        print_table(means.set_axis([", ".join(key) for key in means.index]), "left out")
    if write:
        spreads = {name: fit(own) for name, own in rows.groupby("name")}
        Path(weights.__file__).write_text(f'"""{weights.__doc__}"""\n\nSPREADS = {spreads}\n')


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--write", action="store_true", help="replace the package's weights")
    parser.add_argument("--cache", help="a folder that keeps the estimates between runs")
    args = parser.parse_args()
    main(args.folder, args.write, Memory(args.cache, verbose=0).cache)
