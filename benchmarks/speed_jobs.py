"""The jobs that speed.py times, each in a new process. Memory is read from Linux's /proc."""

import pickle
import pkgutil
import re
import threading
import time
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from suites import OFFICE, Task, draw_tasks, load

from skuda.datasets import make_shifted_features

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


def saved(files: Path, mmap_mode: Any = None) -> Iterator[Task]:
    yield Task(*(np.load(files / f"{name}.npy", mmap_mode) for name in Task._fields))


def many_classes() -> Iterator[Task]:
    yield Task(*make_shifted_features(20_000, 10_000, 256, 1000, shift=0.2, random_state=0))


def wide_text() -> Iterator[Task]:
    """30,000 documents of 100 words out of 100,000; a tenth of the words tell the class."""
    random = np.random.default_rng(0)
    y = np.r_[random.integers(5, size=20_000), random.integers(3, size=10_000)]
    telling = random.integers(300, size=(len(y), 10)) + 300 * y[:, None]
    words = np.c_[telling, (random.zipf(1.2, (len(y), 90)) + 5000) % 100_000].ravel()
    X = sparse.csr_array((np.ones(len(words)), words, np.arange(len(y) + 1) * 100))
    yield Task(X[:20_000], y[:20_000], X[20_000:], y[20_000:])


def fit_and_predict(
    name: str, tasks: Callable[[], Iterator[Task]], device: str = "cpu"
) -> dict[str, float]:
    make = pkgutil.resolve_name(name)
    params = {"device": device, "random_state": 0} if name.startswith("skuda") else {}
    Xs, ys, Xt, _ = make_shifted_features(200, 200, 600, random_state=0)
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


def prediction(files: Path) -> dict[str, float]:
    from skuda import LADAClassifier
    from skuda.metrics import target_scorer

    (task,) = saved(files)
    model = LADAClassifier(device="cpu").fit(task.Xs[:5000], task.ys[:5000], task.Xt[:5000])
    rows, axes = task.Xt, np.ones((2048, 256), np.float32)
    calls = {
        "predict_proba, 55,388 rows": (lambda: model.predict_proba(task.Xt), 1),
        "its first product alone": (lambda: rows @ axes, 1),
        "predict_proba, one row": (lambda: model.predict_proba(task.Xt[:1]), 200),
        "target_scorer": (lambda: target_scorer(model), 200),
    }
    return {
        name: 1000 * min(timeit.repeat(call, number=number, repeat=5)) / number
        for name, (call, number) in calls.items()
    }


class HeapWatch:
    """The peak rise in resident memory that no file backs, sampled every 10 ms."""

    def __enter__(self) -> "HeapWatch":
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
