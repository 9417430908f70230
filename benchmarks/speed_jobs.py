"""The jobs that speed.py times, each in a new process. Memory is read from Linux's /proc."""

import pickle
import pkgutil
import re
import subprocess
import sys
import threading
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from shifts import data_sets, draw_shifts
from sklearn.model_selection import GridSearchCV
from suites import OFFICE, Task, draw_tasks, load

from skuda import Audit, Monitor, adapt, report, suggest_rows
from skuda.datasets import make_shifted_features
from skuda.metrics import target_scorer
from skuda.model_selection import NoSplit

VISDA_ROWS = 152_397, 55_388
BLENDED_FROM = "pacs_art.npz", "pacs_cartoon.npz"


def write_visda_sized(folder: Path, scratch: Path, dtype: str, times: int = 1) -> Path:
    """Write VisDA's number of rows, each a mix of two real PACS rows of one class."""
    (files := scratch / f"{dtype}-{times}").mkdir()
    random = np.random.default_rng(0)
    for name, domain, n_rows in zip("st", BLENDED_FROM, VISDA_ROWS, strict=True):
        X, y = load(folder / domain)
        by_class = np.argsort(y, kind="stable")
        X, y = X[by_class], y[by_class]
        first = random.integers(len(y), size=n_rows)
        second = random.integers(y.searchsorted(y[first]), y.searchsorted(y[first], "right"))
        shape = times * n_rows, X.shape[1]
        mixed = np.lib.format.open_memmap(files / f"X{name}.npy", "w+", dtype, shape)
        for rows in np.array_split(np.arange(n_rows), 50):
            share = random.uniform(0.1, 0.5, (len(rows), 1)).astype(np.float32)
            block = (1 - share) * X[first[rows]] + share * X[second[rows]]
            mixed.reshape(times, n_rows, -1)[:, rows] = block.astype(dtype)
        mixed.flush()
        np.save(files / f"y{name}.npy", np.tile(y[first], times))
    return files


def office(folder: Path) -> Iterator[Task]:
    return draw_tasks(folder, OFFICE)


def wide(folder: Path) -> Iterator[Task]:
    """One task of each data set, two in three with moved features."""
    for path, scenario in zip(data_sets(folder), cycle(["moved", "shares", "both"])):
        yield dict(draw_shifts(path, seed=7, n_pairs=1))[scenario]


def saved(files: Path, mmap_mode: Any = None) -> Iterator[Task]:
    yield Task(*(np.load(files / f"{name}.npy", mmap_mode) for name in Task._fields))


def unmoved(files: Path) -> Iterator[Task]:
    """A target of as many rows, cut from the source."""
    ((Xs, ys, _, yt),) = saved(files)
    yield Task(Xs[len(yt) :], ys[len(yt) :], Xs[: len(yt)], ys[: len(yt)])


def many_classes() -> Iterator[Task]:
    yield Task(*make_shifted_features(20_000, 10_000, 256, 1000, shift=0.2, random_state=0))


def wide_text(
    n_source: int = 20_000, n_target: int = 10_000, width: int = 100_000
) -> Iterator[Task]:
    """Documents of 100 words, a tenth of which tell the class."""
    random = np.random.default_rng(0)
    y = np.r_[random.integers(5, size=n_source), random.integers(3, size=n_target)]
    telling = random.integers(300, size=(len(y), 10)) + 300 * y[:, None]
    words = np.c_[telling, (random.zipf(1.2, (len(y), 90)) + 5000) % width].ravel()
    X = sparse.csr_array((np.ones(len(words)), words, np.arange(len(y) + 1) * 100), (len(y), width))
    yield Task(X[:n_source], y[:n_source], X[n_source:], y[n_source:])


def hashed_text() -> Iterator[Task]:
    return wide_text(200, 200, 2**20)


def fit_and_predict(
    name: str, tasks: Callable[[], Iterator[Task]], device: str = "cpu"
) -> dict[str, float]:
    make = pkgutil.resolve_name(name)
    params = {"device": device, "random_state": 0} if name.startswith("skuda") else {}
    Xs, ys, Xt, _ = make_shifted_features(200, 200, 600, shift=0.5, random_state=0)
    make(**{"steps": 10} if name.endswith(":SkadaDANN") else params).fit(Xs, ys, Xt).predict(Xt)
    rows = []
    for task in tasks():
        with HeapWatch() as heap:
            start = time.perf_counter()
            model = make(**params).fit(task.Xs, task.ys, task.Xt)
            predicted = model.predict(task.Xt)
            seconds = time.perf_counter() - start
        size = len(pickle.dumps(model)) / 2**20 if params else np.nan
        rows.append([seconds, 100 * np.mean(predicted == task.yt), heap.rise / 2**30, size])
    return dict(
        zip(["seconds", "accuracy", "heap GiB", "pickle MiB"], np.mean(rows, 0), strict=True)
    )


def workflow(names: list[str], tasks: Callable[[], Iterator[Task]]) -> dict[str, dict[str, float]]:
    def seconds(name: str, Xs: np.ndarray, ys: np.ndarray, Xt: np.ndarray) -> dict[str, float]:
        model = pkgutil.resolve_name(name)(device="cpu", random_state=0)
        return _best_seconds(
            {
                "fit": lambda: model.fit(Xs, ys, Xt),
                "adapt": lambda: adapt(model, Xt),
                "suggest_rows(50)": lambda: suggest_rows(model, Xt, 50),
                "report": lambda: report(model, Xt),
                "Audit": lambda: Audit(model, Xt).draw(200),
                "Monitor.observe": lambda: Monitor(model).observe(Xt),
                "fit_predict": lambda: model.fit_predict(Xs, ys, Xt),
            },
            repeat=2,
        )

    return {
        name: pd.DataFrame(seconds(name, *task[:3]) for task in tasks()).mean().to_dict()
        for name in names
    }


def prediction(
    names: list[str], tasks: Callable[[], Iterator[Task]]
) -> dict[str, dict[str, float]]:
    ((Xs, ys, Xt, _),) = tasks()
    axes = np.ones((Xt.shape[1], 256), np.float32)

    def milliseconds(model: Any) -> dict[str, float]:
        calls = {
            "predict_proba": lambda: model.predict_proba(Xt),
            "a product down to 256 columns": lambda: Xt @ axes,
            "its first product alone": lambda: Xt @ model._model.projection.axes,
            "predict_proba, one row": lambda: model.predict_proba(Xt[:1]),
        }
        return {name: 1000 * seconds for name, seconds in _best_seconds(calls, repeat=7).items()}

    return {
        name: milliseconds(pkgutil.resolve_name(name)(device="cpu", random_state=0).fit(Xs, ys, Xt))
        for name in names
    }


def steps_a_second(name: str, tasks: Callable[[], Iterator[Task]], device: str) -> dict[str, float]:
    """DANN with 256 hidden units and batches of 32 + 32 rows, less the time of a short run."""
    (Xs, ys, Xt, _), make = next(tasks()), pkgutil.resolve_name(name)
    epoch, own = round(max(len(Xs), len(Xt)) / 32), {"hidden_size": 256, "batch_size": 32}

    def seconds(n_steps: int) -> float:
        params = own | {
            "n_steps": n_steps,
            "source_steps": 1,
            "n_components": None,
            "device": device,
        }
        model = make(**params) if name.startswith("skuda") else make(n_steps)
        return timeit.timeit(lambda: model.fit(Xs, ys, Xt), number=1)

    seconds(epoch)
    return {"steps a second": 15 * epoch / (seconds(16 * epoch) - seconds(epoch))}


def search(tasks: Callable[[], Iterator[Task]]) -> dict[str, float]:
    Xs, ys, Xt, _ = next(tasks())
    model, grid = pkgutil.resolve_name("skuda:LADAClassifier")(), {"dropout": [0, 0.1, 0.3, 0.5]}
    grid_search = GridSearchCV(model, grid, scoring=target_scorer, cv=NoSplit(), refit=False)
    calls = {
        "one fit": lambda: model.fit(Xs, ys, Xt),
        "a search of four": lambda: grid_search.fit(Xs, ys, Xt=Xt),
    }
    for code in ("pass", "import skuda", "from skuda import LADAClassifier"):
        calls[f"python -c '{code}'"] = partial(
            subprocess.run, [sys.executable, "-c", code], check=True
        )
    return _best_seconds(calls, repeat=3)


def _best_seconds(calls: dict[str, Callable], repeat: int) -> dict[str, float]:
    return {name: min(timeit.repeat(call, number=1, repeat=repeat)) for name, call in calls.items()}


class HeapWatch:
    """The peak rise in resident memory that no file backs, sampled every 10 ms."""

    def __enter__(self) -> HeapWatch:
        self.rise, self.start, self.done = 0, self.read(), threading.Event()
        self.thread = threading.Thread(target=self.watch)
        self.thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.done.set()
        self.thread.join()

    def watch(self) -> None:
        while not self.done.wait(0.01):
            self.rise = max(self.rise, self.read() - self.start)

    @staticmethod
    def read() -> int:
        return 1024 * int(re.findall(r"RssAnon:\s+(\d+)", Path("/proc/self/status").read_text())[0])
