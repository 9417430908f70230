"""The fits behind `papers.py`. Each experiment returns a table with a row per fit."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import permutations, product
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import train_test_split

from skuda import ImplicitAlignmentDANN, LADAClassifier, OTClassifier, baselines
from skuda.datasets import load_features
from skuda.model_selection import imbalance_curve, sample_imbalanced, sample_reversed_tails
from skuda.plot import EmbeddingDisplay

Pair = tuple[str, str]  # the source's file and the target's, without their endings
Task = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]

METHODS = {
    "Source only": baselines.SourceOnlyClassifier(),
    "CORAL": baselines.CORALClassifier(),
    "OT, class-regularised": OTClassifier(solver="class_regularized"),
    "ADDA": baselines.ADDAClassifier(),
    "Weighted ADDA": baselines.ADDAClassifier(reweight=True),
    "DANN": baselines.DANNClassifier(),
    "MDD": baselines.MDDClassifier(),
    "Explicit alignment": baselines.ExplicitAlignmentDANN(),
    "SAN": baselines.SANClassifier(),
    "IWAN": baselines.IWANClassifier(),
    "LADA-30": LADAClassifier(init="source", codes="none"),
    "LADA-3U": LADAClassifier(init="source", codes="uniform"),
    "LADA-3T": LADAClassifier(init="source", codes="target"),
    "Default OT": OTClassifier(),
    "Default LADA": LADAClassifier(),
    "Default implicit": ImplicitAlignmentDANN(),
}
LADA_VARIANTS = {
    "Source only": METHODS["Source only"],
    "LADA-0": LADAClassifier(init="source", codes="none", n_players=2),
    "LADA-2U": LADAClassifier(init="source", codes="uniform", n_players=2),
    "LADA-3S": LADAClassifier(init="source", codes="source"),
    **{name: METHODS[name] for name in ("LADA-3U", "LADA-3T", "Default LADA")},
}
SAMPLERS = ("random", "source_balanced", "aligned")
SAMPLER_VARIANTS = {
    "Source only": METHODS["Source only"],
    **{
        f"{discrepancy.upper()}, {sampler}": ImplicitAlignmentDANN(
            init="source", discrepancy=discrepancy, sampler=sampler
        )
        for discrepancy, sampler in product(("dann", "mdd"), SAMPLERS)
    },
    "Default implicit": METHODS["Default implicit"],
}


@dataclass(frozen=True)
class Plan:
    office_pairs: tuple[Pair, ...] = tuple(
        permutations(["office31_amazon", "office31_webcam", "office31_dslr"], 2)
    )
    pacs_pairs: tuple[Pair, ...] = (("pacs_art", "pacs_cartoon"), ("pacs_photo", "pacs_sketch"))
    draws: int = 2  # of each skewed target; a whole target is fitted once
    steps: int | None = None  # None leaves each estimator its default


FULL = Plan()
QUICK = Plan(FULL.office_pairs[:1], FULL.pacs_pairs[:1], steps=2)


@dataclass(frozen=True)
class Experiments:
    folder: Path
    cache: Path
    plan: Plan
    n_jobs: int

    def office(self) -> pd.DataFrame:
        def fit(task: Task, seed: int) -> Iterator[pd.DataFrame]:
            yield self._curve(METHODS, task, [None], 1, seed)
            yield self._curve(METHODS, task, [0.6, 1.0], self.plan.draws, seed)

        return self._on_pairs("office", self.plan.office_pairs, fit)

    def lada_ablation(self) -> pd.DataFrame:
        def fit(task: Task, seed: int) -> Iterator[pd.DataFrame]:
            yield self._curve(LADA_VARIANTS, task, [0.05, 0.6, 1.0], self.plan.draws, seed)

        return self._on_pairs("ablation", self.plan.pacs_pairs, fit)

    def sampler_ablation(self) -> pd.DataFrame:
        def fit(task: Task, seed: int, even_prior: bool) -> Iterator[pd.DataFrame]:
            variants = SAMPLER_VARIANTS
            if even_prior:  # what balanced batches imply, for a control that has none
                even = np.ones(len(np.unique(task[1])))
                variants = {
                    f"{name}, even prior": clone(variant).set_params(target_prior=even)
                    for name, variant in variants.items()
                    if name.endswith("random")
                }
            for repeat in range(self.plan.draws):
                draw_seed = 1000 * seed + repeat
                tails = reversed_tails(task, draw_seed)
                yield self._curve(variants, tails, [None], 1, draw_seed).assign(repeat=repeat)

        return pd.concat(
            self._on_pairs(name, self.plan.office_pairs, partial(fit, even_prior=even_prior))
            for name, even_prior in [("samplers", False), ("samplers_even", True)]
        )

    def history(self) -> pd.DataFrame:
        def fit(task: Task, seed: int) -> Iterator[pd.DataFrame]:
            Xs, ys, Xt, yt = skewed(task, 0.6, seed)
            model = self._prepare(METHODS["LADA-3T"], random_state=seed)
            model.set_params(callback=lambda model_so_far: model_so_far.score(Xt, yt))
            yield pd.DataFrame(model.fit(Xs, ys, Xt).history_).drop(columns="target_prior")

        return self._on_pairs("history", self.plan.office_pairs[:1], fit)

    def embeddings(self) -> pd.DataFrame:
        """Return a row per point of each t-SNE layout."""

        def fit(task: Task, seed: int) -> Iterator[pd.DataFrame]:
            for name, level in ("ADDA", 0.11), ("ADDA", 0.71), ("LADA-3T", 0.71):
                Xs, ys, Xt, yt = skewed(task, level, seed)
                model = self._prepare(METHODS[name], random_state=seed).fit(Xs, ys, Xt)
                display = EmbeddingDisplay.from_estimator(model, Xs, ys, Xt, yt, max_rows=300)
                plt.close(display.figure_)
                yield pd.DataFrame(display.after, columns=["x", "y"]).assign(
                    label=display.labels,
                    is_target=display.is_target,
                    estimator=name,
                    requested_imbalance=level,
                    accuracy=model.score(Xt, yt),
                )

        return self._on_pairs("embeddings", self.plan.pacs_pairs[:1], fit)

    def shortcut(self) -> pd.DataFrame:
        """Halve one domain, so that only the classes can tell the "domains" apart."""

        def fit(task: Task, seed: int) -> Iterator[pd.DataFrame]:
            X, y = task[:2]
            for repeat in range(self.plan.draws):
                Xs, Xt, ys, yt = train_test_split(
                    X, y, test_size=0.5, stratify=y, random_state=repeat
                )
                tails = reversed_tails((Xs, ys, Xt, yt), repeat)
                # As few rows as the tails have, to show what memorising rows alone achieves.
                n_source, n_target = len(tails[1]), len(tails[3])
                control = Xs[:n_source], ys[:n_source], Xt[:n_target], yt[:n_target]
                cases = [("Same shares", control, "random")]
                cases += [("RS-UT", tails, sampler) for sampler in SAMPLERS]
                for (shares, halves, sampler), weight in product(cases, (0.0, 1.0)):
                    record = self._discriminate(halves, sampler, weight, repeat)
                    yield pd.DataFrame([{"case": f"{shares}, {sampler}", **record}])

        return self._on_pairs("shortcut", self.plan.pacs_pairs[:1], fit)

    def _discriminate(self, task: Task, sampler: str, weight: float, seed: int) -> dict[str, float]:
        Xs, ys, Xt, yt = task
        variant = SAMPLER_VARIANTS[f"DANN, {sampler}"]
        model = self._prepare(variant, adversarial_weight=weight, random_state=seed).fit(Xs, ys, Xt)
        last = model.history_[-1]
        return {
            "repeat": seed,
            "adversarial_weight": weight,
            "separation": last["discriminator_source"] - last["discriminator_target"],
            "balanced_accuracy": balanced_accuracy_score(yt, model.predict(Xt)),
        }

    def _on_pairs(
        self, name: str, pairs: tuple[Pair, ...], fit: Callable[[Task, int], Iterator[pd.DataFrame]]
    ) -> pd.DataFrame:
        """Fit the pairs that the cache lacks, so that an interrupted run can go on."""
        tables = []
        for seed, pair in enumerate(pairs):
            path = self.cache / f"{name}-{'-'.join(pair)}.csv"
            if not path.exists():
                draft = path.with_suffix(".part")
                pd.concat(fit(self._load(pair), seed)).to_csv(draft, index=False)
                draft.replace(path)
            domains = (file.partition("_")[2] for file in pair)
            tables.append(pd.read_csv(path).assign(pair=" → ".join(domains)))
        return pd.concat(tables, ignore_index=True)

    def _load(self, pair: Pair) -> Task:
        (Xs, ys), (Xt, yt) = (load_features(self.folder / f"{name}.npz") for name in pair)
        return Xs, ys, Xt, yt

    def _prepare(self, estimator: Any, **settings: Any) -> Any:
        if self.plan.steps is not None:
            stages = estimator.get_params().keys() & {"source_steps", "n_steps"}
            settings |= dict.fromkeys(stages, self.plan.steps)
        return clone(estimator).set_params(**settings)

    def _curve(
        self, estimators: dict[str, Any], task: Task, levels: list[Any], repeats: int, seed: int
    ) -> pd.DataFrame:
        prepared = {name: self._prepare(estimator) for name, estimator in estimators.items()}
        return pd.DataFrame(
            imbalance_curve(
                prepared,
                *task,
                imbalances=levels,
                n_repeats=repeats,
                n_jobs=self.n_jobs,
                random_state=seed,
            )
        )


def skewed(task: Task, imbalance: float, seed: int) -> Task:
    Xs, ys, Xt, yt = task
    rows = sample_imbalanced(ys, yt, imbalance, seed)
    return Xs, ys, Xt[rows], yt[rows]


def reversed_tails(task: Task, seed: int) -> Task:
    Xs, ys, Xt, yt = task
    source, target = sample_reversed_tails(ys, yt, random_state=seed)
    return Xs[source], ys[source], Xt[target], yt[target]
