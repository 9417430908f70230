"""
Many fits on a Dask cluster
===========================

Searches and :func:`~skuda.model_selection.imbalance_curve` run their fits through joblib, so
joblib's Dask backend spreads them over a cluster. This needs skuda's ``cluster`` extra, and skuda
on every worker. Without an address it starts two workers on this machine::

    python examples/dask_cluster.py
    python examples/dask_cluster.py --scheduler tcp://ADDRESS:8786

Seeded fits give the same results as on one machine, provided that the processors are alike and
torch uses the same number of threads.
"""

import argparse

import joblib
from dask.distributed import Client
from sklearn.model_selection import GridSearchCV

from skuda import LADAClassifier, OTClassifier
from skuda.datasets import load_shifted_digits
from skuda.metrics import target_scorer
from skuda.model_selection import NoSplit, imbalance_curve


def connect(scheduler: str | None) -> Client:
    if scheduler is not None:
        return Client(scheduler)
    # One fit at a time in each worker, as fits in threads would wait for Python's lock.
    return Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Run a search and a curve on a Dask cluster.")
    parser.add_argument("--scheduler", help="the address of a running Dask scheduler")
    arguments = parser.parse_args(argv)

    Xs, ys, Xt, yt = load_shifted_digits()
    models = {"LADA": LADAClassifier(random_state=0), "OT": OTClassifier(random_state=0)}
    grid = {"codes": ["target", "uniform"]}
    search = GridSearchCV(models["LADA"], grid, scoring=target_scorer, cv=NoSplit(), n_jobs=-1)

    with connect(arguments.scheduler), joblib.parallel_config(backend="dask"):
        search.fit(Xs, ys, Xt=Xt)
        results = imbalance_curve(
            models, Xs, ys, Xt, yt, imbalances=[0.6], n_repeats=2, n_jobs=-1, random_state=0
        )

    print(f"The search picked {search.best_params_}")
    for name in models:
        accuracy = results["accuracy"][results["estimator"] == name].mean()
        print(f"{name} at an imbalance of 0.6: {accuracy:.1%}")


if __name__ == "__main__":  # workers import this file, and must not start clusters of their own
    main()
