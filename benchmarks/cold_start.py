"""Time a new process up to its first prediction, and print docs/serving.md's table.

    python benchmarks/cold_start.py

It installs this checkout without its dependencies in a temporary environment, beside the numpy,
scipy and scikit-learn versions that run the script. Needs Linux or macOS, and an idle machine.
"""

import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path
from statistics import median

import joblib
import numpy as np
import pandas as pd
from report import print_table
from sklearn.linear_model import LogisticRegression

from skuda import AdaptedClassifier, LADAClassifier
from skuda.datasets import load_shifted_digits

RUNS = 7
SERVE = "import joblib, numpy, sys; joblib.load(sys.argv[1]).predict(numpy.load(sys.argv[2]))"


def install(environment: Path, *arguments: str) -> float:
    """Return the MiB of all the packages that the environment then has."""
    python = environment / "bin" / "python"
    pip = [sys.executable, "-m", "pip", "--python", python]
    subprocess.run([*pip, "install", "--quiet", *arguments], check=True)
    files = (path for path in (environment / "lib").rglob("*") if path.is_file())
    return sum(path.stat().st_size for path in files) / 2**20


def seconds_to_predict(environment: Path, model: Path, row: Path) -> float:
    start = time.perf_counter()
    subprocess.run([environment / "bin" / "python", "-I", "-c", SERVE, model, row], check=True)
    return time.perf_counter() - start


def main(folder: Path) -> None:
    environment, row = folder / "environment", folder / "row.npy"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    pins = [f"{name}=={version(name)}" for name in ("numpy", "scipy", "scikit-learn")]
    plain = install(environment, *pins)
    with_skuda = install(environment, "--no-deps", str(Path(__file__).resolve().parents[1]))

    Xs, ys, Xt, _ = load_shifted_digits()
    np.save(row, Xt[:1])
    models = {
        LogisticRegression(max_iter=1000).fit(Xs, ys): plain,
        AdaptedClassifier(random_state=0).fit(Xs, ys, Xt): with_skuda,
        LADAClassifier(random_state=0).fit(Xs, ys, Xt): with_skuda,
    }
    rows = {}
    for model, installed in models.items():
        joblib.dump(model, path := folder / "model.joblib")
        seconds = median(seconds_to_predict(environment, path, row) for _ in range(RUNS))
        rows[f"`{type(model).__name__}`"] = {
            "cold start, s": f"{seconds:.2f}",
            "installed, MiB": installed,
            "file, KiB": f"{path.stat().st_size / 2**10:.0f}",
        }
    print(f"Python {sys.version.split()[0]}", *pins, sep=", ", end="\n\n")
    print_table(pd.DataFrame(rows).T, "model")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
