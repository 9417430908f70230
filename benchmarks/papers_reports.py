"""Turn the results of `papers_experiments.py` into Markdown tables and pictures."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from skuda.plot import EmbeddingDisplay, HistoryDisplay, ImbalanceCurveDisplay


def report_office(results: pd.DataFrame, output: Path) -> dict[str, pd.DataFrame]:
    draw_imbalance_curves(results, output / "papers-imbalance.png")
    draw_share_estimates(results, output / "papers-shares.png")
    results = with_level_names(results)
    tables = {
        f"Table 1: {score} over the pairs": summarise(results, "level", score)
        for score in ("accuracy", "balanced_accuracy", "prior_error")
    }
    for level, rows in results.groupby("level", sort=False):
        tables[f"Table 1: accuracy by pair, {level}"] = summarise(rows, "pair", "accuracy")
    return tables


def report_lada_ablation(results: pd.DataFrame, output: Path) -> dict[str, pd.DataFrame]:
    results = with_level_names(results)
    groups = [("over the pairs", results), *results.groupby("pair", sort=False)]
    return {
        f"Table 2: accuracy, {name}": summarise(rows, "level", "accuracy") for name, rows in groups
    }


def report_sampler_ablation(results: pd.DataFrame, output: Path) -> dict[str, pd.DataFrame]:
    scores = results.melt(["estimator", "repeat"], ["accuracy", "balanced_accuracy"], "score")
    return {"Samplers under RS-UT, over the pairs": summarise(scores, "score", "value")}


def report_shortcut(results: pd.DataFrame, output: Path) -> dict[str, pd.DataFrame]:
    scores = results.melt(
        ["case", "repeat", "adversarial_weight"], ["separation", "balanced_accuracy"], "score"
    )
    scores["score"] += scores["adversarial_weight"].map({0: ", no reversal", 1: ", reversal"})
    return {"The discriminator's shortcut": summarise(scores, "score", "value", rows="case")}


def report_history(results: pd.DataFrame, output: Path) -> dict[str, pd.DataFrame]:
    history = [record.dropna().to_dict() for _, record in results.iterrows()]
    display = HistoryDisplay(history).plot()
    display.ax_[-1].set_ylabel("Accuracy on the target")
    save(display.figure_, output / "papers-history.png")
    return {}


def report_embeddings(results: pd.DataFrame, output: Path) -> dict[str, pd.DataFrame]:
    fits = results.groupby(["estimator", "requested_imbalance", "accuracy"], sort=False)
    figure, axes = plt.subplots(1, len(fits), figsize=(13, 4.4), layout="constrained")
    for ax, ((name, level, accuracy), rows) in zip(axes, fits, strict=True):
        points = rows[["x", "y"]].to_numpy()
        # The papers show only the last of the display's four panels.
        unseen = Figure().subplots(3)
        EmbeddingDisplay(points, points, rows["label"], rows["is_target"]).plot([*unseen, ax])
        ax.set_title(f"{name} at {level} nats: accuracy {accuracy:.1%}")
    keep_last_legend(axes)
    axes[-1].get_legend().set_title("Class")
    save(figure, output / "papers-embeddings.png")
    return {}


def draw_imbalance_curves(results: pd.DataFrame, path: Path) -> None:
    shown = ["OT, class-regularised", "ADDA", "CORAL", "LADA-3T", "Source only", "Default LADA"]
    pairs = results[results["estimator"].isin(shown)].groupby("pair", sort=False)
    n_columns = min(3, len(pairs))
    n_rows = len(pairs) // n_columns
    figure, axes = plt.subplots(n_rows, n_columns, figsize=(13, 3.3 * n_rows), layout="constrained")
    for ax, (pair, rows) in zip(np.ravel(axes), pairs, strict=True):
        ImbalanceCurveDisplay.from_results(rows, ax=ax).ax_.set_title(pair)
    keep_last_legend(np.ravel(axes))
    save(figure, path)


def draw_share_estimates(results: pd.DataFrame, path: Path) -> None:
    shown = ["Source only", "LADA-3U", "LADA-3T", "Default LADA"]
    scores = ["kl_to_target", "kl_to_source"]
    draws = results[results["estimator"].isin(shown)].groupby(
        ["estimator", "requested_imbalance", "repeat"], sort=False, dropna=False, as_index=False
    )
    means = draws[["imbalance", *scores]].mean()
    figure, axes = plt.subplots(1, 2, figsize=(11, 3.8), layout="constrained")
    for ax, score in zip(axes, scores, strict=True):
        ImbalanceCurveDisplay.from_results(means, score=score, ax=ax)
    keep_last_legend(axes)
    save(figure, path)


def with_level_names(results: pd.DataFrame) -> pd.DataFrame:
    levels = results["requested_imbalance"]
    return results.assign(level=["natural" if np.isnan(level) else str(level) for level in levels])


def summarise(
    results: pd.DataFrame, columns: str, score: str, rows: str = "estimator"
) -> pd.DataFrame:
    """Average each draw over the pairs, then give the draws' mean and deviation in percent."""
    by_draw = 100 * results.groupby([rows, columns, "repeat"])[score].mean()
    cells = by_draw.groupby([rows, columns]).agg(
        lambda draws: f"{draws.mean():.1f}" + (f" ± {draws.std():.1f}" if len(draws) > 1 else "")
    )
    return cells.unstack().loc[results[rows].unique(), results[columns].unique()]


def keep_last_legend(axes: np.ndarray) -> None:
    for ax in axes[:-1]:
        ax.get_legend().remove()


def save(figure: Figure, path: Path) -> None:
    figure.savefig(path, dpi=80)
    plt.close(figure)
