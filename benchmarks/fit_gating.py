"""Fit the gating weights of skuda/_inference/experts, and score them on data sets left out.

    python benchmarks/fit_gating.py FOLDER [--write]

FOLDER holds the files that suites.py names, and the data sets of shifts.py under wide/. Gains
are over the source model without adaptation.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from joblib import Memory, Parallel, delayed
from report import print_table
from scipy.optimize import minimize
from scipy.special import expit
from shifts import HARD, MOVED, UNMOVED, by_scenario, on_shifts
from suites import Task, generated_tasks, joined_tasks, make_suites
from torch.nn import functional as F

from skuda._features.samples import Labelled
from skuda._inference.experts import gating, gating_weights
from skuda._inference.experts.posteriors import EXPERTS, expert_posteriors
from skuda._inference.infer import correct_prior
from skuda._inference.shift.broken import repaired
from skuda._inference.shift.selection import bound_regret
from skuda._inference.source.summary import sample_source, summarise
from skuda._inference.target import Target
from skuda._model.model import SourceTerm

SEED = 100  # the results are reported on other seeds
ROWS = 200  # of each task
FOLDS = 8  # of whole families of data sets
# Which experts a meta-feature may speak for. With all free, harm on data left out rose by half.
SPEAKS_FOR = {
    "clustered": ["reweighted", "recentred", "gaussians", "clusters", "refined"],
    "confidence_lost": ["reweighted", "clusters", "refined"],
    "agreement_gained": ["clusters", "refined"],
    "mixture_agreement": ["clusters"],
    "prior_changed": ["reweighted", "recentred", "refined"],
    "source_skew": ["reweighted", "recentred", "clusters"],
    "log_classes": ["reweighted", "clusters", "refined"],
    "many_classes": ["recentred", "clusters", "refined"],
    "log_clusters": ["gaussians", "clusters", "refined"],
    "log_columns": ["reweighted", "recentred", "clusters", "refined"],
    "log_shift": ["reweighted"],
}
# Unmoved tasks stand for moves too small to matter. The suites are few, and floors.
SCENARIO_WEIGHTS = {"same": 0.15, "shares": 0.15, "noisy": 0.5, "pooled": 0.6, "suite": 2}
SCENARIO_WEIGHTS |= dict.fromkeys(HARD, 0.25)
FLOORS = {"pacs": 10, "pacs-rsut": 2, "reviews-ci0.3": 2, "generated": 4, "joined": 2}
HARM_WEIGHT = 8  # a point lost to the source model, beyond three, counts as this many more
LOG_LOSS_WEIGHT = 0.1
PENALTY = 1e-4
SMALL_ROWS = 300  # a smaller target counts double, as most of the harm is done there
BAGS = 8


def consult(task: Task) -> list[dict[str, Any]]:
    classes, codes = np.unique(task.ys, return_inverse=True)
    source = Labelled(np.arange(len(codes)), codes, np.ones(len(codes), np.float32))
    sample, block = sample_source(task.Xs, source, np.random.default_rng(0))
    target = repaired(Target(task.Xt, *summarise(block, sample, 0)))
    experts, mixture = expert_posteriors(target, correct_prior(target)(target.unadapted), None)
    truth, misfits = (
        np.searchsorted(classes, task.yt[target.rows]),
        gating.misfits_of(target, experts),
    )
    row = {
        "experts": experts,
        "truth": truth,
        "misfits": misfits,
        "vetoes": gating.vetoes(target, misfits) - gating.gaussians_bonus(target, experts),
        "moved": target.shift.certainty,
        "unshifted": SourceTerm(0, 1, bound_regret(target, correct_prior(target).ratios)),
        "source_accuracy": target.summary.accuracy,
        "unadapted": np.mean(target.original.unadapted.argmax(axis=1) == truth),
    }
    return [row | gating.meta_features_of(target, experts, mixture)]


def collect(folder: Path) -> pd.DataFrame:
    suites = make_suites(folder) | {
        "generated": partial(generated_tasks, SEED, 90),
        "joined": partial(joined_tasks, folder, SEED),
    }

    def on_suite(name: str) -> pd.DataFrame:
        rows = [row for task in suites[name]() for row in consult(task)]
        return pd.DataFrame(rows).assign(data=name, scenario="suite")

    found = Parallel(n_jobs=-1)(map(delayed(on_suite), suites))
    shifts = on_shifts(consult, folder, SEED, UNMOVED + MOVED + HARD, n_pairs=9)
    tasks = pd.concat([shifts, *found], ignore_index=True)
    # Data sets that share their images, or their kind of cells, are left out together.
    return tasks.assign(family=tasks.data.str.extract("^([a-z]+)")[0])


def weigh(tasks: pd.DataFrame) -> pd.Series:
    sizes = tasks.groupby(["data", "scenario"]).data.transform("size")
    weights = tasks.scenario.map(SCENARIO_WEIGHTS).fillna(1) * tasks.data.map(FLOORS).fillna(1)
    return weights / sizes * np.where(tasks.truth.map(len) < SMALL_ROWS, 2, 1)


def contenders(task: Any) -> np.ndarray:
    """Return each expert's probabilities for the true class and its two closest rivals."""
    rows = np.resize(np.random.default_rng(0).permutation(len(task.truth)), ROWS)
    proba = np.pad(task.experts[:, rows], ((0, 0), (0, 0), (0, 1)))
    strength = proba.max(axis=0)
    strength[np.arange(ROWS), task.truth[rows]] = 2
    return np.take_along_axis(proba, np.argsort(-strength)[None, :, :3], axis=2)


def fit_weights(tasks: pd.DataFrame, ranges: dict[str, list[float]]) -> tuple[np.ndarray, ...]:
    """Maximise a smooth accuracy, less a penalty on falling behind the source model."""
    meta_features = torch.tensor(
        np.array([np.interp(tasks[k], v, (-1, 1)) for k, v in ranges.items()]).T
    )
    free = torch.tensor([[name in names for name in EXPERTS] for names in SPEAKS_FOR.values()])
    proba, lost = torch.tensor(np.stack(tasks.contenders)), torch.tensor(np.stack(tasks.vetoes))
    weights = torch.tensor((tasks.weight / tasks.weight.sum()).to_numpy())
    can_harm = torch.tensor(
        (tasks.scenario.ne("suite") | tasks.data.isin(["generated", "joined"])).to_numpy()
    )

    def accuracy(proba: torch.Tensor) -> torch.Tensor:
        return (12 * (proba[..., 0] - proba[..., 1:].amax(-1))).sigmoid().mean(1)

    unadapted = accuracy(proba[:, 0])
    values = torch.zeros(1 + len(free), len(EXPERTS), dtype=torch.float64, requires_grad=True)
    costs = torch.zeros(3, dtype=torch.float64, requires_grad=True)
    units = torch.tensor([1.0, 10.0, 1.0])  # bring the misfits to about one size
    misfits = torch.tensor(np.stack(tasks.misfits)) * units

    def objective() -> torch.Tensor:
        values.grad, costs.grad, base, slopes = None, None, values[0], values[1:] * free
        shares = (base + meta_features @ slopes - misfits @ costs - lost).softmax(1).float()
        mean = torch.einsum("te,terc->trc", shares, proba)
        right = accuracy(mean)
        loss = HARM_WEIGHT * can_harm * F.softplus(unadapted - right - 0.03, beta=60) - right
        loss = loss - LOG_LOSS_WEIGHT * (mean[..., 0] + 0.02).log().mean(1)
        total = weights @ loss.double() + PENALTY * (
            slopes.square().sum() + costs @ costs / 3 + base @ base / 6
        )
        (100 * total).backward()
        return 100 * total

    torch.optim.LBFGS([values, costs], max_iter=150, line_search_fn="strong_wolfe").step(objective)
    return values.detach().numpy(), (costs.detach() * units).numpy()


def fit(tasks: pd.DataFrame) -> dict[str, Any]:
    """Average the fits to data sets weighted at random (bagging), so that none has too much say."""
    ranges = {name: tasks[name].quantile([0.03, 0.97]).tolist() for name in SPEAKS_FOR}
    families, names = pd.factorize(tasks.family)
    draws = np.random.default_rng(0).gamma(2, 0.5, (BAGS, len(names)))[:, families]
    inputs = tasks.drop(columns="experts")
    bags = Parallel(n_jobs=-1)(
        delayed(fit_weights)(inputs.assign(weight=tasks.weight * draw), ranges) for draw in draws
    )
    (base, *slopes), costs = (np.mean(parts, axis=0) for parts in zip(*bags, strict=True))
    found = {"BASE": base, "RANGES": ranges, "SLOPES": dict(zip(ranges, slopes, strict=True))}
    found["MISFIT_COSTS"] = costs
    vars(gating_weights).update(found)

    moved = tasks[~tasks.scenario.isin(UNMOVED)]
    means = [(task, pooled(task)) for task in moved.itertuples()]
    X = np.array(
        [gating.accuracy_features(t.experts, mean, t.source_accuracy) for t, mean in means]
    )
    y = np.array([np.mean(mean.argmax(axis=1) == task.truth) for task, mean in means])
    weights = moved.weight.to_numpy()
    found["ACCURACY"] = minimize(lambda w: weights @ np.hypot(expit(X @ w) - y, 0.01), 0 * X[0]).x
    vars(gating_weights).update(found)
    return found


def pooled(task: Any) -> np.ndarray:
    weights = gating.gate(
        {name: getattr(task, name) for name in SPEAKS_FOR}, task.misfits, task.vetoes
    )
    return np.tensordot(weights, task.experts, 1)


def score(tasks: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for task in tasks.itertuples():
        proba = task.moved * pooled(task) + (1 - task.moved) * task.unshifted(task.experts[0])
        accuracy = np.mean(proba.argmax(axis=1) == task.truth)
        rows.append([accuracy, accuracy - task.unadapted, accuracy < task.unadapted - 0.05])
    scores = 100 * pd.DataFrame(rows, tasks.index, ["accuracy", "gain", "harmed"], float)
    return tasks[["data", "scenario"]].join(scores)


def as_python(found: dict[str, Any]) -> str:
    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: plain(item) for name, item in value.items()}
        return tuple((np.round(value, 2) + 0).tolist())

    head = (
        '"""Written by benchmarks/fit_gating.py. Tuples by expert are in the order of `EXPERTS`."""'
    )
    return "\n".join([head, "", *(f"{name} = {plain(v)}" for name, v in found.items()), ""])


def main(folder: Path, write: bool, cached: Callable) -> None:
    tasks = cached(collect)(folder)
    tasks["weight"] = weigh(tasks)
    tasks["contenders"] = list(map(contenders, tasks.itertuples()))
    left_out = []
    folds = tasks.family.astype("category").cat.codes % FOLDS
    for fold, own in tasks.groupby(folds):
        fit(tasks[folds != fold])
        left_out.append(score(own))
    found = fit(tasks)
    for title, scores in {"left out": pd.concat(left_out), "fitted": score(tasks)}.items():
        table = by_scenario(scores)
        table.loc["mean of the first six"] = table.loc[UNMOVED + MOVED].mean()
        print_table(table, title)
        suites = scores[scores.scenario == "suite"]
        print_table(suites.groupby("data").mean(numeric_only=True), title)
        scores = scores[scores.scenario.isin(UNMOVED + MOVED)]
        print(
            "worst data set's mean gain:",
            by_scenario(scores, "data").gain.groupby("data").mean().min(),
        )
    if write:
        Path(gating_weights.__file__).write_text(as_python(found))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--write", action="store_true", help="replace the package's weights")
    parser.add_argument("--cache", help="a folder that keeps the experts' posteriors between runs")
    args = parser.parse_args()
    main(args.folder, args.write, Memory(args.cache, verbose=0).cache)
