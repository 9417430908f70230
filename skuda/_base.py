"""The `fit(Xs, ys, Xt)` contract that every estimator shares."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from torch import Tensor

from skuda import _validation
from skuda._fitted import FittedMixin
from skuda._imbalance import share_divergence
from skuda._numerics.compression import Compression
from skuda._numerics.domains import Domains
from skuda._numerics.inputs import Inputs
from skuda._numerics.label_shift import label_shares
from skuda._numerics.predictor import Predictor, to_plain
from skuda._numerics.structure import Structure, infer_structure
from skuda._parameters import COUNT, FLAG, Rule, check_parameters
from skuda._routing import TargetRoutingMixin, resolve_target
from skuda._torch.device import choose_device, full_precision, make_generator, require_memory

MAX_CLASSES = 5000


@dataclass(frozen=True)
class Task:
    """What a method gets to work with. Its classes are the outputs of its classifier."""

    data: Domains
    n_outputs: int  # the source's classes, and one more for an open set
    known_shares: Tensor | None
    structure: Structure | None  # None without a target
    generator: torch.Generator


class BaseAdapter(TargetRoutingMixin, FittedMixin, ClassifierMixin, BaseEstimator, ABC):
    """Validates and compresses, calls the method's `_adapt`, and describes the target."""

    __metadata_request__fit: ClassVar = {"Xt": True}

    _rules: ClassVar[dict[str, Rule]] = {"n_components": COUNT.or_else("auto", None), "scale": FLAG}
    _needs_target = True

    n_components: int | str | None
    scale: bool
    random_state: int | np.random.RandomState | None
    # Only some methods have these as parameters.
    target_prior: Any = None
    unknown_label: Any = None

    @abstractmethod
    def _adapt(self, task: Task) -> tuple[Predictor, Tensor | None]:
        """Train. Return the predictor, and the target's shares if not those that it predicts."""

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's arguments untouched, under their own names."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def fit(
        self,
        X: Any = None,
        y: Any = None,
        Xt: Any = None,
        *,
        Xs: Any = None,
        ys: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Learn from the labelled source to classify the unlabelled target.

        Parameters
        ----------
        X, Xs : array-like, sparse matrix or tensor of shape (n_source, n_features)
            Source features, under either name.
        y, ys : array-like of shape (n_source,)
            Source labels, under either name.
        Xt : array-like, sparse matrix or tensor of shape (n_target, n_features), default=None
            Target features. In a pipeline they pass through the same fitted steps as the source.
            Without them the model is trained on the source alone, with a warning.
        sample_weight : array-like of shape (n_source,), default=None
            Relative weights of the source rows. A row of weight zero is left out.

        Returns
        -------
        self
            The fitted estimator. If the fit fails, the estimator stays as it was.
        """
        if (X is not None and Xs is not None) or (y is not None and ys is not None):
            raise ValueError("Pass the source once: as X and y, or as Xs and ys.")
        self._check_parameters()
        if Xt is not None:
            Xt = resolve_target(self, Xt)
        draft = object.__new__(type(self))
        draft.__dict__.update({key: value for key, value in vars(self).items() if key[-1] != "_"})
        device = choose_device(self.device)
        inputs = draft._check_inputs(
            Xs if X is None else X, ys if y is None else y, Xt, sample_weight
        )
        # The caller may be inside no_grad or autocast.
        with torch.inference_mode(False), torch.enable_grad(), full_precision(device):
            draft._learn(inputs, device)
        self.__dict__ = draft.__dict__
        return self

    def _check_parameters(self) -> None:
        check_parameters(self, self._rules)

    def _check_inputs(self, Xs: Any, ys: Any, Xt: Any, sample_weight: Any) -> Inputs:
        Xs = _validation.check_features(self, Xs, "Xs", reset=True)
        labels = _validation.check_source_labels(ys, Xs.shape[0])
        weights = np.ones(len(labels), np.float32)
        if sample_weight is not None:
            weights = _validation.check_weights(sample_weight, "sample_weight", len(labels), "row")
        rows = np.flatnonzero(weights)
        codes = self._set_classes(labels, rows)
        if Xt is not None:
            Xt = _validation.check_features(self, Xt, "Xt")
        elif self._needs_target:
            warnings.warn(
                "fit got no Xt, so nothing was adapted: the model is trained on the source alone.",
                stacklevel=3,
            )
        return Inputs(Xs, rows, codes, weights[rows], Xt)

    def _learn(self, inputs: Inputs, device: torch.device) -> None:
        generator = make_generator(self.random_state, device)
        known_shares = self._shares_by_output(self.target_prior, "target_prior", device)
        require_memory(self._bytes_needed(inputs), device)

        def prepare(n_components: int | str | None, scale: bool) -> tuple[Compression, Task]:
            generator.manual_seed(generator.initial_seed())
            compression, data = inputs.compress(n_components, scale, generator)
            open_set, structure = self.unknown_label is not None, None
            if inputs.Xt is not None:
                structure = infer_structure(data, generator, known_shares, open_set)
            return compression, Task(data, len(self._columns), known_shares, structure, generator)

        compression, task = prepare(self.n_components, self.scale)
        self._compression = to_plain(compression)
        self.history_: list[dict[str, Any]] = []
        predictor, shares = self._adapt(task)
        self._predictor = to_plain(predictor)

        # A poor compression would agree with itself, so all are judged by the default one.
        judge = task.structure
        if judge is not None and (self.n_components, self.scale) != ("auto", True):
            judge = prepare("auto", True)[1].structure
        self._describe_target(task.data, shares if known_shares is None else known_shares, judge)

    def _set_classes(self, labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Set `classes_` and each output's column in it. Return the rows' outputs."""
        self.classes_ = np.unique(labels)
        trained, codes = np.unique(labels[rows], return_inverse=True)
        if len(trained) < 2:
            raise ValueError("ys has only one class with any weight; at least two are needed.")
        if len(trained) > MAX_CLASSES:
            raise ValueError(f"ys has {len(trained):,} classes; the limit is {MAX_CLASSES:,}.")
        outputs = trained.tolist()
        if self.unknown_label is not None:
            self.classes_ = _validation.add_unknown_label(self.classes_, self.unknown_label)
            outputs.append(self.unknown_label)
        self._columns = np.searchsorted(self.classes_, outputs)
        return codes

    def _shares_by_output(self, shares: Any, name: str, device: torch.device) -> Tensor | None:
        if shares is None:
            return None
        shares = _validation.check_shares(shares, name, self.classes_)[self._columns]
        if shares.sum() < 0.9999:
            raise ValueError(f"{name} gives a share to a class whose rows all have zero weight.")
        return torch.from_numpy(shares).to(device)

    def _bytes_needed(self, inputs: Inputs) -> int:
        return inputs.bytes_needed(self.n_components)

    def _describe_target(
        self, data: Domains, shares: Tensor | None, judge: Structure | None
    ) -> None:
        self.n_iter_ = self.history_[-1]["step"] if self.history_ else 0
        self.source_prior_ = self._as_prior(data.source_shares)
        self.target_proba_ = np.empty((0, len(self.classes_)), np.float32)
        self.target_agreement_ = np.nan
        if judge is not None:
            proba = self._proba(data.Zt)
            shares = label_shares(proba.argmax(1), proba.shape[1]) if shares is None else shares
            self.target_proba_ = self._by_class(proba)
            self.target_agreement_ = judge.agreement(proba)
        self.target_prior_ = self._as_prior(data.source_shares if shares is None else shares)
        known = self._columns[: data.n_classes]
        target = self.target_prior_[known] + 1e-12
        self.class_imbalance_ = share_divergence(target / target.sum(), self.source_prior_[known])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
