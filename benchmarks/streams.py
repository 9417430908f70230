"""Score `Monitor` on real streams beside never changing, and over a long run.

python benchmarks/streams.py FOLDER [--long]

FOLDER/streams holds an .npz file for each stream, with its rows in time order.
"""

import argparse
import pickle
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from report import print_table
from speed_jobs import HeapWatch

from skuda import AdaptedClassifier, Monitor
from skuda.datasets import load_features, make_shifted_features

MOST_ROWS, N_BATCHES = 10_000, 20
BUDGETS = {"0": 0, "10": 10, "all": None}
MARGIN = 0.05  # an alarm is false, or missed, only where the accuracy is this far from the minimum


def follow(path: Path, budget: str, seed: int) -> pd.DataFrame:
    """The first fifth is the source. A batch gets its labels once it has been scored."""
    (X, y), rng = load_features(path), np.random.default_rng(seed)
    rows = np.sort(rng.permutation(len(y))[:MOST_ROWS])
    source, later = np.split(rows, [len(rows) // 5])
    warnings.simplefilter("ignore")
    model = AdaptedClassifier(random_state=0).fit(X[source], y[source])
    monitor, found = Monitor(model, min_accuracy=model._summary.accuracy - 0.1), []
    for batch in map(rng.permutation, np.array_split(later, N_BATCHES)):
        number = monitor.observe(X[batch])
        accuracy, said = np.mean(monitor.predict(X[batch]) == y[batch]), monitor.report()
        low, high = said.accuracy_interval
        excess = accuracy - monitor.min_accuracy
        found.append(
            {
                "Monitor": accuracy,
                "never changing": model.score(X[batch], y[batch]),
                "estimate's error": abs(said.accuracy - accuracy),
                "covered": float(low <= accuracy <= high),
                "width": high - low,
                "false alarms": float(monitor.alarm) if excess > MARGIN else np.nan,
                "missed alarms": 1.0 - monitor.alarm if excess < -MARGIN else np.nan,
            }
        )
        monitor.label(number, dict(enumerate(y[batch[: BUDGETS[budget]]])))
    return (100 * pd.DataFrame(found)).assign(labels=budget, stream=path.stem)


def long_run(n_batches: int = 1000, n_rows: int = 200, n_labels: int = 20) -> pd.DataFrame:
    Xs, ys, Xt, yt = make_shifted_features(2000, n_batches * n_rows, 30, 4, random_state=0)
    monitor, rows, start = Monitor(AdaptedClassifier().fit(Xs, ys, Xs)), {}, time.perf_counter()
    for number, batch in enumerate(np.split(np.arange(len(yt)), n_batches), 1):
        monitor.label(monitor.observe(Xt[batch]), dict(enumerate(yt[batch[:n_labels]])))
        if number % 100 == 0:
            rows[f"batches {number - 99} to {number}"] = {
                "ms a batch": 10 * (time.perf_counter() - start),
                "pickle MiB": len(pickle.dumps(monitor)) / 2**20,
                "process MiB": HeapWatch.read() / 2**20,
            }
            start = time.perf_counter()
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", nargs="+", type=int, default=[11, 12, 13])
    parser.add_argument("--long", action="store_true", help="time 1,000 generated batches instead")
    args = parser.parse_args()
    if args.long:
        print_table(long_run())
        parser.exit()
    paths = sorted((args.folder / "streams").glob("*.npz"))
    jobs = [(path, budget, seed) for path in paths for budget in BUDGETS for seed in args.seeds]
    results = pd.concat(Parallel(n_jobs=-1)(delayed(follow)(*job) for job in jobs))
    print_table(results.groupby("labels").mean(numeric_only=True), "labels a batch")
    gains = (results.Monitor - results["never changing"]).groupby([results.stream, results.labels])
    print_table(gains.mean().unstack(), "gain over never changing")
