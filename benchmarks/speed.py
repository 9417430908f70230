"""Time fit plus predict beside the peers, and print docs/speed.md's tables.

    python benchmarks/speed.py FOLDER

Needs Linux, 11 GB of temporary disk and an otherwise idle machine. `pip install skada skorch` adds
a peer.
Every measurement has a process of its own, and starts after the imports and a small warm-up fit.
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd
import speed_jobs as jobs
from report import print_table

OURS = ["skuda:LADAClassifier", "skuda:AdaptedClassifier", "skuda:ImplicitAlignmentDANN"]
PEERS = ["peers:Logistic", "peers:SPL"] + ["peers:SkadaDANN"] * bool(find_spec("skada"))


def in_new_process(job: Callable, *arguments: Any, threads: int = 2) -> dict[str, float]:
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = str(threads)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(job, arguments)


def compare(title: str, names: list[str], tasks: Callable, device: str = "cpu") -> None:
    """Each gets the better of two runs: a peer on one thread and on two, skuda on two.

    They take turns, so that a slow spell of the machine does not fall on both runs of one.
    """
    runs: dict[str, list] = {name: [] for name in names}
    for peer_threads in (1, 2):
        for name in names:
            threads = peer_threads if name.startswith("peers") else 2
            runs[name].append(
                in_new_process(jobs.fit_and_predict, name, tasks, device, threads=threads)
            )
    rows = {
        name.partition(":")[2]: min(found, key=lambda run: run["seconds"])
        for name, found in runs.items()
    }
    table = pd.DataFrame(rows).T
    if peers := [name.partition(":")[2] for name in names if name.startswith("peers")]:
        table["times as fast as the first peer"] = table.seconds[peers[0]] / table.seconds
    show(table, title)


def show(table: pd.DataFrame, title: str) -> None:
    print_table(table.map(lambda value: "" if pd.isna(value) else f"{value:.2f}"), title)
    sys.stdout.flush()


def small(folder: Path, scratch: Path) -> None:
    office = partial(jobs.office, folder)
    compare("Office-31, mean of six pairs", [*OURS, "peers:SPL", "peers:Logistic"], office)
    compare("22 data sets, mean", [*OURS, "peers:Plain"], partial(jobs.wide, folder))
    compare("200 rows hashed to 2^20 columns", OURS[:2], jobs.hashed_text)
    show(pd.DataFrame(in_new_process(jobs.workflow, OURS[:2], office)), "Office-31, seconds")
    show(
        pd.Series(in_new_process(jobs.search, office)).to_frame("seconds"), "Office-31's first pair"
    )
    training(office, ["skuda.baselines:DANNClassifier", *PEERS[2:]], "cpu")


def training(tasks: Callable, names: list[str], device: str) -> None:
    rates = {
        f"{name.partition(':')[2]}, {threads} threads": in_new_process(
            jobs.steps_a_second, name, tasks, device, threads=threads
        )
        for name in names
        for threads in (1, 2)
    }
    show(pd.DataFrame(rates).T, f"DANN on {device}")


def large(folder: Path, scratch: Path) -> None:
    files = jobs.write_visda_sized(folder, scratch, "float32")
    visda, unmoved = partial(jobs.saved, files), partial(jobs.unmoved, files)
    compare("VisDA's size", [*OURS, "skuda:OTClassifier", *PEERS], visda)
    show(pd.DataFrame(in_new_process(jobs.workflow, OURS[:2], visda)), "VisDA's size, seconds")
    show(pd.DataFrame(in_new_process(jobs.prediction, OURS[:2], visda)), "milliseconds")
    show(pd.DataFrame(in_new_process(jobs.prediction, OURS[1:2], unmoved)), "the same, unmoved")


def gpu(folder: Path, scratch: Path) -> None:
    import torch

    if not torch.cuda.is_available():
        return
    office = partial(jobs.office, folder)
    visda = partial(jobs.saved, jobs.write_visda_sized(folder, scratch, "float32"))
    for device, name in [("cuda", torch.cuda.get_device_name()), ("cpu", "its host")]:
        compare(f"Office-31 on {name}", OURS[:2], office, device)
        compare(f"VisDA's size on {name}", OURS[:2], visda, device)
        training(office, ["skuda.baselines:DANNClassifier"], device)


def extreme(folder: Path, scratch: Path) -> None:
    for times in (1, 10):
        files = jobs.write_visda_sized(folder, scratch, "float16", times)
        compare(f"VisDA's size x {times}, float16 map", OURS[:1], partial(jobs.saved, files, "r"))
    compare("sparse, 30,000 x 100,000", OURS[:2], jobs.wide_text)
    compare("1,000 classes, 30,000 x 256", [*OURS[:2], "peers:Logistic"], jobs.many_classes)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (small, large, extreme, gpu)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with the files of suites.py and shifts.py")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    for name in args.parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](args.folder, Path(scratch))
