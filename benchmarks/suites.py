"""The benchmark's tasks, drawn from a folder of feature files with skuda's own protocol."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skuda.datasets import load_features, load_shifted_digits
from skuda.model_selection import sample_imbalanced, sample_partial, sample_reversed_tails

OFFICE = list(permutations([f"office31_{name}.npz" for name in ("amazon", "webcam", "dslr")], 2))
PACS = list(permutations([f"pacs_{name}.npz" for name in ("photo", "art", "cartoon", "sketch")], 2))
REVIEWS = list(permutations(["reviews_books.svmlight", "reviews_kitchen.svmlight"]))
GAS = [(f"gas_{source}.npz", f"gas_{target}.npz") for source, target in ["12", "13", "23", "21"]]


class Task(NamedTuple):
    Xs: np.ndarray
    ys: np.ndarray
    Xt: np.ndarray
    yt: np.ndarray


@cache
def load(path: Path) -> tuple[np.ndarray, np.ndarray]:
    if path.suffix == ".svmlight":
        X, y = load_features(path, n_features=5000)
        return sparse.csr_array(X).toarray(), y
    return load_features(path)


def draw_tasks(
    folder: Path, pairs: list[tuple[str, ...]], sampler: Callable | None = None, draws: int = 1
) -> Iterator[Task]:
    for seed, (source, target) in enumerate(pairs * draws):
        (Xs, ys), (Xt, yt) = load(folder / source), load(folder / target)
        rows = slice(None) if sampler is None else sampler(ys, yt, random_state=seed)
        source_rows, target_rows = rows if isinstance(rows, tuple) else (slice(None), rows)
        yield Task(Xs[source_rows], ys[source_rows], Xt[target_rows], yt[target_rows])


def make_suites(folder: Path) -> dict[str, Callable[[], Iterator[Task]]]:
    suite = partial(partial, draw_tasks, folder)
    return {
        "office": suite(OFFICE),
        "office-ci0.6": suite(OFFICE, partial(sample_imbalanced, ci=0.6), draws=2),
        "office-ci1": suite(OFFICE, partial(sample_imbalanced, ci=1.0), draws=2),
        "office-partial": suite(OFFICE, partial(sample_partial, classes=10)),
        "pacs": suite(PACS),
        "pacs-ci1": suite(PACS, partial(sample_imbalanced, ci=1.0)),
        "pacs-rsut": suite(PACS, sample_reversed_tails),
        "reviews-ci0.3": suite(REVIEWS, partial(sample_imbalanced, ci=0.3), draws=2),
        "gas": suite(GAS),
        "digits": lambda: (Task(*load_shifted_digits(seed)) for seed in range(4)),
    }
