"""Time `load_features` on every file form, and print a Markdown table.

    python benchmarks/readers.py                 # 795 rows, as Office-31's webcam
    python benchmarks/readers.py --rows 55388    # VisDA's target; needs 2 GB of disk

Each file is loaded in a new process, just after it was written. Memory is the rise in peak resident
size over the size of the float32 features, read from Linux's /proc.
"""

import argparse
import gzip
import multiprocessing
import re
import tempfile
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import torch
from scipy.io import savemat

from skuda.datasets import load_features, make_shifted_features

N_FEATURES = 2048
DISTINCT_ROWS = 795
FORMS = [
    *("plain.csv", "zipped.csv.zip", "gzipped.csv.gz", "weka.arff"),
    *("columns.parquet", "vectors.parquet", "float32.npy", "float16.npy", "arrays.npz"),
    *("tensors.pt", "v5.mat", "v7.3.mat", "sparse.svmlight"),
]


def repeated(lines: list[str], n_rows: int) -> Iterator[bytes]:
    """Formatting numbers is slower than reading them, so large files repeat their rows."""
    return (f"{lines[row % len(lines)]}\n".encode() for row in range(n_rows))


def write(path: Path, n_rows: int) -> None:
    X, y, _, _ = make_shifted_features(DISTINCT_ROWS, 1, N_FEATURES, 12, random_state=0)
    if path.suffix == ".svmlight":
        lines = [
            " ".join([str(label), *(f"{j}:{row[j]:.6g}" for j in range(0, N_FEATURES, 23))])
            for row, label in zip(X, y, strict=True)
        ]
        path.write_bytes(b"".join(repeated(lines, n_rows)))
        return
    if path.suffix in (".csv", ".zip", ".gz", ".arff"):
        lines = [",".join(f"{value:.6f}" for value in row) for row in np.c_[X, y].tolist()]
        if path.suffix != ".zip":
            with gzip.open(path, "wb", 1) if path.suffix == ".gz" else path.open("wb") as file:
                if path.suffix == ".arff":
                    names = "".join(f"@attribute f{j} numeric\n" for j in range(N_FEATURES + 1))
                    file.write(f"@relation features\n{names}@data\n".encode())
                file.writelines(repeated(lines, n_rows))
        else:
            with (
                zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
                archive.open("features.csv", "w", force_zip64=True) as file,
            ):
                file.writelines(repeated(lines, n_rows))
        return
    X, y = np.resize(X, (n_rows, N_FEATURES)), np.resize(y, n_rows)
    match path.name:
        case "float32.npy" | "float16.npy":
            np.save(path, X.astype(path.stem))
        case "arrays.npz":
            np.savez(path, X=X, y=y)
        case "tensors.pt":
            torch.save({"X": torch.from_numpy(X), "y": torch.from_numpy(y)}, path)
        case "columns.parquet":
            # A dictionary would pack the repeated rows as no real file is packed.
            table = pd.DataFrame(X).add_prefix("f").assign(label=y)
            table.to_parquet(path, use_dictionary=False, compression=None)
        case "vectors.parquet":
            table = pd.DataFrame({"embedding": [*X], "label": y})
            table.to_parquet(path, use_dictionary=False, compression=None)
        case "v5.mat":
            savemat(path, {"fts": X, "labels": y})
        case "v7.3.mat":
            with h5py.File(path, "w", userblock_size=512) as file:
                file["fts"], file["labels"] = X.T, y[None]
            with path.open("r+b") as file:
                file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def resident_bytes(field: str) -> int:
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measure(path: Path) -> tuple[float, float]:
    before, start = resident_bytes("VmRSS"), time.process_time()
    X, _ = load_features(path)
    seconds = time.process_time() - start
    return seconds, (resident_bytes("VmHWM") - before) / (4 * X.shape[0] * X.shape[1])


def main() -> None:
    parser = argparse.ArgumentParser(description="Time load_features on every file form.")
    parser.add_argument("--rows", type=int, nargs="+", default=[DISTINCT_ROWS])
    parser.add_argument("--forms", nargs="+", default=FORMS)
    args = parser.parse_args()
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(
        ["h5py", "pyarrow.csv", "pyarrow.parquet", "torch", "skuda.datasets"]
    )
    print("| file | rows | MB | CPU seconds | peak memory / result |\n|---|--:|--:|--:|--:|")
    for n_rows in args.rows:
        for name in args.forms:
            with tempfile.TemporaryDirectory() as folder, processes.Pool(1) as pool:
                path = Path(folder, name)
                write(path, n_rows)
                seconds, memory = pool.apply(measure, [path])
                size = path.stat().st_size / 1e6
            print(f"| `{name}` | {n_rows:,} | {size:,.0f} | {seconds:.3f} | {memory:.2f} |")


if __name__ == "__main__":
    main()
