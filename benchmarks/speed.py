"""Time fit plus predict beside the peers, and print docs/speed.md's tables.

    python benchmarks/speed.py FOLDER

Needs Linux, 11 GB of temporary disk and an otherwise idle machine. `pip install skada skorch` adds
a peer.
Every measurement has a process of its own, and starts after the imports and a small warm-up fit.
"""

import argparse
import multiprocessing
import os
import subprocess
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
    """A peer gets the better of one thread and two; skuda always gets two."""
    rows = {}
    for name in names:
        runs = [
            in_new_process(jobs.fit_and_predict, name, tasks, device, threads=threads)
            for threads in ([1, 2] if name in PEERS else [2])
        ]
        rows[name.partition(":")[2]] = min(runs, key=lambda run: run["seconds"])
    table = pd.DataFrame(rows).T
    table["time against the first"] = table.seconds / table.seconds.iloc[0]
    print_table(table.map(lambda value: "" if pd.isna(value) else f"{value:.2f}"), title)
    sys.stdout.flush()


def import_milliseconds(statement: str) -> float:
    script = f"from time import time; t = time(); {statement}; print(1000 * (time() - t))"
    return min(float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(3))


def main(folder: Path, scratch: Path) -> None:
    import torch

    others = ["skuda:OTClassifier", "skuda.baselines:DANNClassifier"]
    compare("Office-31, mean of six pairs", OURS + PEERS, partial(jobs.office, folder))
    files = jobs.write_visda_sized(folder, scratch, "float32")
    compare("VisDA's size", OURS + PEERS + others, partial(jobs.saved, files))
    if torch.cuda.is_available():
        compare(torch.cuda.get_device_name(), OURS, partial(jobs.saved, files), "cuda")
    half = jobs.write_visda_sized(folder, scratch, "float16")
    compare("float16 memory map", OURS[:1], partial(jobs.saved, half, "r"))
    tenfold = jobs.write_visda_sized(folder, scratch, "float16", times=10)
    compare("float16 memory map, ten times the rows", OURS[:1], partial(jobs.saved, tenfold, "r"))
    compare("sparse, 30,000 x 100,000", OURS[:1], jobs.wide_text)
    compare("1,000 classes, 30,000 x 256", OURS[:1], jobs.many_classes)

    calls = in_new_process(jobs.prediction, files)
    for statement in ("import skuda", "import sklearn", "from skuda import LADAClassifier"):
        calls[statement] = import_milliseconds(statement)
    print_table(pd.Series(calls).map("{:.3f}".format).to_frame("milliseconds"), "call")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with the Office-31 and PACS feature files")
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args().folder, Path(scratch))
