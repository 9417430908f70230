"""Search twelve candidates on every task, and compare what each validator picks.

    python benchmarks/model_selection.py FOLDER
    python benchmarks/model_selection.py --suites MODULE:NAME

The second form takes other tasks: a mapping from a suite's name to a function that yields objects
with Xs, ys, Xt and yt.
"""

import argparse
import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from report import print_table
from scipy.special import softmax
from scipy.stats import entropy
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_mutual_info_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import normalize
from suites import Task, make_suites

from skuda import ImplicitAlignmentDANN, LADAClassifier, OTClassifier
from skuda.metrics import make_labelled_target_scorer, target_scorer
from skuda.model_selection import NoSplit

BALANCED = {"office", "pacs"}
CANDIDATES = [
    LADAClassifier(),  # the default comes first
    LADAClassifier(n_players=2),
    LADAClassifier(n_components=128),
    LADAClassifier(init="source", n_steps=150),
    ImplicitAlignmentDANN(),
    ImplicitAlignmentDANN(discrepancy="mdd"),
    ImplicitAlignmentDANN(init="source", n_steps=150),
    OTClassifier(),
    # Poor settings:
    LADAClassifier(n_components=8),
    LADAClassifier(init="source", n_steps=100, learning_rate=0.1),
    ImplicitAlignmentDANN(init="source", n_steps=150, sampler="random"),
    OTClassifier(solver="sinkhorn", reg=0.1),
]


def make_validators(task: Task) -> dict[str, Any]:
    sample = task.Xt[:: max(1, len(task.Xt) // 500)]

    def confidence(model: Any) -> float:
        return -entropy(model.target_proba_, axis=1).mean()

    def information(model: Any) -> float:
        return entropy(model.target_proba_.mean(axis=0)) + confidence(model)

    def class_ami(model: Any) -> float:
        clusters = KMeans(len(model.classes_), random_state=0).fit_predict(model.embed(sample))
        return adjusted_mutual_info_score(model.predict(sample), clusters)

    def density(model: Any) -> float:
        rows = normalize(model.predict_proba(sample))
        similarity = rows @ rows.T
        np.fill_diagonal(similarity, -np.inf)
        return entropy(softmax(similarity / 0.05, axis=1), axis=1).mean()

    def on_last_step(validator: Callable[[Any], float]) -> Callable[..., float]:
        return lambda pipeline, *_: validator(pipeline[-1])

    labelled = np.random.default_rng(0).permutation(len(task.yt))[:50]
    return {
        "best candidate": make_labelled_target_scorer(task.Xt, task.yt),
        "50 target labels": make_labelled_target_scorer(task.Xt[labelled], task.yt[labelled]),
        "target_scorer": target_scorer,
        "source accuracy": "accuracy",
        "entropy": on_last_step(confidence),
        "information maximisation": on_last_step(information),
        "ClassAMI": on_last_step(class_ami),
        "soft neighbourhood density": on_last_step(density),
    }


def accuracy_of_picks(task: Task) -> dict[str, float]:
    validators = make_validators(task)
    grid = {"model": CANDIDATES, "model__random_state": [0]}
    pipeline = Pipeline([("model", CANDIDATES[0])])
    search = GridSearchCV(
        pipeline, grid, scoring=validators, cv=NoSplit(), refit=False, error_score="raise"
    )
    results = search.fit(task.Xs, task.ys, model__Xt=task.Xt).cv_results_
    accuracy = 100 * results["mean_test_best candidate"]
    picks = {name: accuracy[results[f"mean_test_{name}"].argmax()] for name in validators}
    return picks | {"the default": accuracy[0], "a random pick": accuracy.mean()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("folder", nargs="?", type=Path)
    source.add_argument("--suites", type=pkgutil.resolve_name)
    args = parser.parse_args()
    suites = args.suites or make_suites(args.folder)
    means = pd.DataFrame(
        {
            name: pd.DataFrame(map(accuracy_of_picks, tasks())).mean()
            for name, tasks in suites.items()
        }
    )
    print_table(means, "pick")
    groups = means.T.groupby(lambda name: "balanced" if name in BALANCED else "skewed")
    print_table(groups.mean().T.round(2).astype(str), "pick")
