"""Search twelve candidates on shifts of every kind, and compare what each validator picks.

python benchmarks/model_selection.py FOLDER
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from report import print_table
from scipy.special import softmax
from scipy.stats import entropy
from shifts import by_scenario, on_shifts
from sklearn.cluster import KMeans
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_mutual_info_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler, normalize
from suites import Task

from skuda import AdaptedClassifier, ImplicitAlignmentDANN, LADAClassifier, OTClassifier
from skuda.metrics import make_labelled_target_scorer, target_scorer
from skuda.model_selection import NoSplit

CANDIDATES = [
    LADAClassifier(),  # the default comes first
    AdaptedClassifier(),
    AdaptedClassifier(predict_for="mean_recall"),
    AdaptedClassifier(make_pipeline(StandardScaler(), LogisticRegression(max_iter=300))),
    ImplicitAlignmentDANN(discrepancy="mdd"),
    LADAClassifier(init="source", n_steps=100),
    ImplicitAlignmentDANN(init="source", n_steps=100),
    OTClassifier(n_anchors=1000),
    # Poor settings:
    AdaptedClassifier(DummyClassifier()),
    LADAClassifier(n_components=2, n_steps=0),
    LADAClassifier(init="source", n_steps=50, learning_rate=0.1),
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


def accuracy_of_picks(task: Task) -> list[dict[str, float]]:
    validators = make_validators(task)
    wrong_shares = AdaptedClassifier(target_prior={task.ys[0]: 1})
    grid = {"model": [*CANDIDATES, wrong_shares], "model__random_state": [0]}
    pipeline = Pipeline([("model", CANDIDATES[0])])
    search = GridSearchCV(
        pipeline, grid, scoring=validators, cv=NoSplit(), refit=False, error_score="raise"
    )
    results = search.fit(task.Xs, task.ys, model__Xt=task.Xt).cv_results_
    accuracy = 100 * results["mean_test_best candidate"]
    picks = {name: accuracy[results[f"mean_test_{name}"].argmax()] for name in validators}
    return [picks | {"the default": accuracy[0], "a random pick": accuracy.mean()}]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    scenarios = ["shares", "moved", "both"]
    results = on_shifts(accuracy_of_picks, parser.parse_args().folder, 0, scenarios, n_pairs=1)
    means = by_scenario(results).T
    print_table(means.assign(mean=means.mean(axis=1)), "pick")
