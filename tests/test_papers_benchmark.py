import importlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from skuda.datasets import make_shifted_features

pytestmark = pytest.mark.usefixtures("one_thread")


@pytest.fixture
def papers(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return importlib.import_module("papers")


def test_every_part_runs_and_is_redrawn_without_the_data(papers, tmp_path, capsys):
    Xs, ys, Xt, yt = make_shifted_features(100, 100, 8, 5, shift=0.1, random_state=0)
    for source, target in ("office31_amazon", "office31_webcam"), ("pacs_art", "pacs_cartoon"):
        np.savez(tmp_path / source, X=Xs, y=ys)
        np.savez(tmp_path / target, X=Xt, y=yt)
    options = ["--quick", "--jobs", "1", "--output", str(tmp_path)]
    papers.main([str(tmp_path), *options])
    printed, output = capsys.readouterr().out, tmp_path / "quick"

    pictures = {path.stem.removeprefix("papers-") for path in output.glob("*.png")}
    assert pictures == {"imbalance", "shares", "history", "embeddings"}
    for name in "Weighted ADDA", "LADA-2U", "MDD, aligned", "RS-UT, random":
        assert f"| {name} " in printed
    fits = pd.read_csv(output / "raw" / "office-office31_amazon-office31_webcam.csv")
    assert fits["estimator"].value_counts().tolist() == [1 + 2 * 2] * 16
    assert (fits["imbalance"] - fits["requested_imbalance"]).abs().max() <= 0.03
    assert fits.query("estimator == 'Default OT'")["accuracy"].min() > 0.8

    table = (output / "ablation.md").read_text(encoding="utf-8")
    papers.main([str(tmp_path / "absent"), *options, "--parts", "ablation"])
    assert capsys.readouterr().out == f"{table}Tables and pictures are in {output}\n"


def test_a_missing_file_is_named(papers, tmp_path, capsys):
    with pytest.raises(SystemExit):
        papers.main([str(tmp_path), "--output", str(tmp_path), "--parts", "ablation"])
    assert "pacs_art.npz" in capsys.readouterr().err


def test_spread_is_over_draws_after_averaging_the_pairs(papers):
    results = pd.DataFrame({"repeat": [0, 0, 1, 1, 2, 2], "accuracy": [0, 1, 0.2, 1, 0.4, 1]})
    table = papers.reports.summarise(results.assign(estimator="A", ci="0.6"), "ci", "accuracy")
    assert papers.to_markdown(table).splitlines() == [
        "|   |         0.6 |",
        "| - | ----------: |",
        "| A | 60.0 ± 10.0 |",
    ]
