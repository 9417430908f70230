"""Score and time the estimators on raw frames, beside skrub's pipeline (`pip install skrub`).

python benchmarks/raw_tables.py FOLDER [--large]

FOLDER/tables holds Parquet files with the columns `label` and `domain`.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from report import print_table
from speed_jobs import HeapWatch

from skuda import AdaptedClassifier, LADAClassifier


def tasks(path: Path, seed: int) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    """Yield halves of each domain, and each domain with the next, as they are and thinned."""
    rng = np.random.default_rng(seed)
    domains = [rows.drop(columns="domain") for _, rows in pd.read_parquet(path).groupby("domain")]
    for rows, other in zip(domains, domains[1:] + domains[:1], strict=True):
        half = rng.random(len(rows)) < 0.5
        for names, source, target in [
            (("same", "shares"), rows[half], rows[~half]),
            (("moved", "both"), rows, other),
        ]:
            is_kept = target.label == rng.choice(target.label.unique())
            yield names[0], source, target
            yield names[1], source, target[is_kept | (rng.random(len(target)) < 0.2)]


def score(source: pd.DataFrame, target: pd.DataFrame) -> Iterator[dict]:
    from skrub import tabular_pipeline

    Xs, Xt = (table.drop(columns="label") for table in (source, target))
    models = {
        "skrub": (tabular_pipeline("classifier"), ()),
        "AdaptedClassifier": (AdaptedClassifier(random_state=0), (Xt,)),
        "LADAClassifier": (LADAClassifier(random_state=0), (Xt,)),
    }
    accuracies = {}
    for name, (model, extra) in models.items():
        start = time.perf_counter()
        accuracies[name] = 100 * model.fit(Xs, source.label, *extra).score(Xt, target.label)
        seconds, gain = time.perf_counter() - start, accuracies[name] - accuracies["skrub"]
        yield {"model": name, "gain": gain, "% harmed": 100 * (gain < -5), "seconds": seconds}


def generated(n_rows: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Return 35 columns of numbers with gaps, 13 of text, a date and an identifier."""
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=n_rows)
    numbers = rng.normal(0.1 * y[:, None] + 0.2 * seed, size=(n_rows, 35))
    frame = pd.DataFrame(np.where(rng.random(numbers.shape) < 0.05, np.nan, numbers))
    frame = frame.add_prefix("number_")
    for number, size in enumerate([3, 8, 20] * 4 + [5000]):
        names = pd.array([f"value {code}" for code in range(size + 2)], "str")
        frame[f"text_{number}"] = names[rng.integers(size, size=n_rows) + y]
    ids = seed * n_rows + np.arange(n_rows)
    return frame.assign(id=pd.Series(ids).astype(str) + "x", day=pd.to_datetime(ids, unit="m")), y


def large() -> pd.DataFrame:
    rows = {}
    for n_rows in (125_000, 250_000, 500_000, 1_000_000):
        (Xs, ys), (Xt, _) = generated(n_rows, 0), generated(n_rows, 1)
        with HeapWatch() as heap:
            start = time.perf_counter()
            model = AdaptedClassifier().fit(Xs, ys, Xt)
            fitted = time.perf_counter()
            model.predict(Xt)
        times = {"fit": fitted - start, "predict": time.perf_counter() - fitted}
        rows[f"{n_rows:,}"] = times | {"heap GiB": heap.rise / 2**30}
    return pd.DataFrame(rows).T.map("{:.2f}".format)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--large", action="store_true", help="time generated frames instead")
    args = parser.parse_args()
    if args.large:
        print_table(large(), "rows in each domain")
        parser.exit()
    results = pd.DataFrame(
        {"scenario": scenario} | row
        for path in sorted((args.folder / "tables").glob("*.parquet"))
        for scenario, *pair in tasks(path, args.seed)
        for row in score(*pair)
    )
    gains = results.pivot_table("gain", "model", "scenario", sort=False)
    table = gains.join(results.groupby("model").mean(numeric_only=True))
    print_table(table.assign(seconds=table.seconds.map("{:.2f}".format)), "gain over skrub")
