"""Score `unknown_label=` with classes hidden from the source, and with none.

python benchmarks/open_set.py FOLDER
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from report import print_table
from shifts import draw_shifts
from suites import Task, make_suites

from skuda import AdaptedClassifier, ImplicitAlignmentDANN, LADAClassifier
from skuda.model_selection import sample_open_set

SUITES = ["office", "pacs"]
WIDE = [
    "activity",
    "bearings",
    "crops",
    "cytometry",
    "office31_dino",
    "pacs_dino",
    "spoken_digits",
    "wifi",
]
SPLITS = 3


def measure(cls: type, task: Task, seed: int) -> dict[str, float]:
    Xs, ys, Xt, yt = task
    closed, model = cls(random_state=0), cls(unknown_label="unknown", random_state=0)
    ys, yt = ys.astype(str), yt.astype(str)
    lost = closed.fit(Xs, ys, Xt).score(Xt, yt) - model.fit(Xs, ys, Xt).score(Xt, yt)
    n_classes, scores = len(np.unique(ys)), []
    known, unknown = (
        (10, 11) if n_classes > 30 else (round(0.6 * n_classes), round(0.4 * n_classes))
    )
    for split in range(SPLITS):
        state = SPLITS * seed + split
        source, target = sample_open_set(ys, yt, known=known, unknown=unknown, random_state=state)
        truth = np.where(np.isin(yt[target], ys[source]), yt[target], "unknown")
        predicted = model.fit(Xs[source], ys[source], Xt[target]).predict(Xt[target])
        recall = pd.Series(predicted == truth).groupby(truth).mean()
        pair = recall.drop("unknown").mean(), recall["unknown"]
        scores.append([*pair, 2 * np.prod(pair) / (sum(pair) or 1)])
    names = ["known recall", "unknown recall", "H-score", "lost with no unknown rows"]
    return dict(zip(names, 100 * np.r_[np.mean(scores, axis=0), lost], strict=True))


def on_data(cls: type, folder: Path, name: str) -> pd.Series:
    if name in SUITES:
        tasks = list(make_suites(folder)[name]())
    else:
        tasks = [task for kind, task in draw_shifts(folder / "wide" / name, 0) if kind == "moved"]
    return pd.DataFrame(measure(cls, task, n) for n, task in enumerate(tasks)).mean().rename(name)


if __name__ == "__main__":
    estimators = {
        cls.__name__: cls for cls in (AdaptedClassifier, LADAClassifier, ImplicitAlignmentDANN)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--estimator", choices=estimators, default="AdaptedClassifier")
    args = parser.parse_args()
    jobs = (
        delayed(on_data)(estimators[args.estimator], args.folder, name) for name in SUITES + WIDE
    )
    print_table(pd.DataFrame(Parallel(n_jobs=-1)(jobs)), args.estimator)
