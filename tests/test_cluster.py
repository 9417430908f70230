import re
import runpy
from pathlib import Path

import joblib
import pytest
from dask.distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from skuda import ImplicitAlignmentDANN, LADAClassifier, OTClassifier
from skuda.metrics import target_scorer
from skuda.model_selection import NoSplit, imbalance_curve

ESTIMATORS = {
    "LADA": LADAClassifier(source_steps=10, n_steps=10, random_state=0),
    "Implicit": ImplicitAlignmentDANN(source_steps=10, n_steps=10, random_state=0),
    "OT": OTClassifier(random_state=0),
}


pytestmark = pytest.mark.usefixtures("one_thread")


@pytest.fixture(scope="module")
def client():
    no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", scheduler_kwargs=no_dashboard
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def tasks_done(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_a_search_gives_the_same_results_as_on_one_machine(client, task):
    Xs, ys, Xt, _ = task

    def search(n_jobs):
        pipeline = Pipeline([("scaler", StandardScaler()), ("model", ESTIMATORS["OT"])])
        grid = {"model": [*ESTIMATORS.values()], "model__n_components": [2, 8]}
        search = GridSearchCV(pipeline, grid, scoring=target_scorer, cv=NoSplit(), n_jobs=n_jobs)
        return search.fit(Xs, ys, model__Xt=Xt).cv_results_["mean_test_score"]

    expected, before = search(None), tasks_done(client)
    with joblib.parallel_config(backend="dask"):
        assert_array_equal(search(-1), expected)
    assert tasks_done(client) > before
    assert len(set(expected)) > 2  # or candidates could be mixed up unnoticed


def test_a_curve_gives_the_same_results_as_on_one_machine(client, task):
    options = {"imbalances": [None, 0.6], "n_repeats": 2, "random_state": 0, "verbose": False}
    expected, before = imbalance_curve(ESTIMATORS, *task, **options), tasks_done(client)
    with joblib.parallel_config(backend="dask"):
        results = imbalance_curve(ESTIMATORS, *task, n_jobs=-1, **options)
    assert tasks_done(client) > before
    for column in expected.keys() - {"seconds"}:
        assert_array_equal(results[column], expected[column], column)


def test_the_example_runs_on_a_given_cluster(client, capsys):
    before = tasks_done(client)
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "dask_cluster.py"))
    example["main"](["--scheduler", client.scheduler.address])
    printed = capsys.readouterr().out
    assert tasks_done(client) > before
    assert "The search picked {'codes': " in printed
    assert float(re.search(r"LADA at an imbalance of 0.6: (.+)%", printed)[1]) > 70
