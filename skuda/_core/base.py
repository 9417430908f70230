"""The `fit(Xs, ys, Xt)` contract that every estimator shares."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from skuda._constants import COMPONENTS, FEWEST_ROWS, INFERENCE_STATE
from skuda._core import validation
from skuda._core.classes import ClassesMixin
from skuda._core.imbalance import prior_divergence
from skuda._core.machine import announce, choose_device, draw_seed, require_memory
from skuda._core.parameters import COUNT, FLAG, Options, Rule, check_parameters, one_of, settings_of
from skuda._core.routing import TargetRoutingMixin, resolve_target
from skuda._core.tables import encode_source, fit_gaps, may_hide_identifiers, refuse_unusable
from skuda._core.task import Source, Task
from skuda._features.arrays import normalised
from skuda._features.blocks import has_gaps, require_finite
from skuda._features.frames import has_only_numbers, is_frame
from skuda._features.samples import Labelled
from skuda._features.threads import own_threads
from skuda._features.views import describe_source
from skuda._inference.infer import Inference, infer
from skuda._inference.labels.gaussian_process import correct
from skuda._inference.open_set import infer_open_set
from skuda._inference.shift.broken import repaired
from skuda._inference.shift.leaks import beyond_doubt, label_columns, without
from skuda._inference.source.summary import sample_source, summarise
from skuda._inference.subspace import discriminative_subspace
from skuda._inference.target import Target
from skuda._model.model import Model
from skuda._model.source import SourceModel


class BaseAdapter(TargetRoutingMixin, ClassesMixin, ClassifierMixin, BaseEstimator, ABC):
    """Validates, summarises the source, infers the target, and calls the method's `_adapt`."""

    _rules: ClassVar[dict[str, Rule]] = {
        "n_components": COUNT.or_else("auto", None),
        "scale": FLAG,
        "predict_for": one_of("accuracy", "mean_recall"),
        "verbose": FLAG,
    }
    _learns_from_target: ClassVar[bool] = True
    _trains_network: ClassVar[bool] = False

    @abstractmethod
    def _adapt(self, task: Task) -> tuple[Model, np.ndarray | None]:
        """Return the model, and the class shares that it assumes, unless those that it predicts."""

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
        X, Xs : array-like, frame, sparse matrix or tensor of shape (n_source, n_features)
            Source features, under either name. They may have gaps and, in a frame, text and dates.
        y, ys : array-like of shape (n_source,)
            Source labels, under either name.
        Xt : the same, of shape (n_target, n_features), default=None
            Target features. A frame's columns are matched by name. In a pipeline they pass through
            the same fitted steps as the source.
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
        draft.__dict__.update(self._parameters())
        draft._fit(Xs if X is None else X, ys if y is None else y, Xt, sample_weight)
        if Xt is None and self._learns_from_target:
            warnings.warn(
                "fit got no Xt, so nothing was adapted: the model is trained on the source alone.",
                stacklevel=2,
            )
        self.__dict__ = draft.__dict__
        return self

    def fit_predict(
        self,
        X: Any = None,
        y: Any = None,
        Xt: Any = None,
        *,
        Xs: Any = None,
        ys: Any = None,
        sample_weight: Any = None,
    ) -> np.ndarray:
        """Fit, and return the classes of the target, without reading it a second time.

        Parameters
        ----------
        X, y, Xt, Xs, ys, sample_weight
            As for `fit`.

        Returns
        -------
        ndarray of shape (n_target,)
            The same as ``predict(Xt)``. Without `Xt` it is the classes predicted for the source.
        """
        self.fit(X, y, Xt, Xs=Xs, ys=ys, sample_weight=sample_weight)
        if Xt is None:
            return self.predict(Xs if X is None else X)
        return self.classes_[self.target_proba_.argmax(axis=1)]

    def _check_parameters(self) -> None:
        check_parameters(self, self._rules)

    def _fit(self, Xs: Any, ys: Any, Xt: Any, sample_weight: Any) -> None:
        options = settings_of(self, Options)
        self._seed, seed = draw_seed(options.random_state), draw_seed(INFERENCE_STATE)
        self._choose_device()  # so that a missing one is refused before any work
        announce(options.verbose, "Reading the input")
        source = self._read_source(Xs, ys, sample_weight, Xt)
        self._check_against_classes()
        rng = np.random.default_rng(seed)
        require_memory(self._bytes_needed(source, _rows_in(Xt)))
        if has_gaps(source.X, "Xs", options.verbose):
            self._encoding = fit_gaps(source.X, source.labelled)
            source = replace(source, X=require_finite(self._encoding(source.X), "Xs"))
        sample, block = sample_source(source.X, source.labelled, rng)
        held_out = self._held_out(Xs, source.labelled, sample, self._seed)
        Xt, user_proba = (None, None) if Xt is None else self._read(self._in_order(Xt), "Xt")
        needs_filling = Xt is not None and has_gaps(Xt, "Xt", options.verbose)

        with own_threads():
            announce(options.verbose, "Summarising the source")
            source_model, self._summary = summarise(block, sample, seed, held_out)
            Xt = self._checked(Xt, "Xt") if needs_filling else Xt
            target = None if Xt is None else Target(Xt, source_model, self._summary, user_proba)
            if (
                target is not None
                and (columns := self._find_label(target, user_proba is None)).size
            ):
                block = without(block, columns)
                source_model, self._summary = summarise(block, sample, seed)
                target = Target(Xt, source_model, self._summary)
            self._own_view = None
            if (features := (options.n_components, options.scale)) != ("auto", True):
                self._own_view = describe_source(block, sample, rng, *features)[0]
            del block
            self._fit_target(source_model, source, target)

    def _choose_device(self) -> Any:
        return choose_device(settings_of(self, Options).device, self._trains_network)

    def _read_source(self, Xs: Any, ys: Any, sample_weight: Any, Xt: Any) -> Source:
        self._encoding, Xt, X = None, Xt if is_frame(Xt) else None, None
        if is_frame(Xs) and not has_only_numbers(Xs):
            with validation.blaming("Xs"):
                validation.check_columns(self, Xs, reset=True)
        else:
            X = validation.check_features(self, Xs, "Xs", reset=True)
        labelled = self._read_labels(ys, sample_weight, (Xs if X is None else X).shape[0])
        Xt = self._in_order(Xt)
        if X is not None and not (is_frame(Xs) and may_hide_identifiers(X, Xt)):
            return Source(X, labelled)
        with validation.blaming("Xs" if Xt is None else "Xs and Xt"):
            encoded = encode_source(Xs, labelled, Xt)
        if X is not None and len(encoded.encoding.left_out) in (0, X.shape[1]):
            return Source(X, labelled)
        refuse_unusable(encoded.encoding)
        self._encoding = encoded.encoding
        return Source(encoded, labelled)

    def _check_against_classes(self) -> None:
        """Refuse, before any work, a parameter that does not suit the labels."""
        self._prior_by_output(settings_of(self, Options).target_prior, "target_prior")

    def _held_out(self, Xs: Any, source: Labelled, sample: Labelled, seed: int) -> Any:
        """Return a user's classifier's probabilities for source rows that it has not seen."""
        return None

    def _bytes_needed(self, source: Source, n_target: int) -> int:
        """Estimate a fit's memory: the axes, the covariances and the class probabilities."""
        n_features, wanted = source.X.shape[1], settings_of(self, Options).n_components
        width = min(n_features, COMPONENTS if isinstance(wanted, str) else wanted or n_features)
        return 4 * (12 * width**2 + 3 * n_target * source.labelled.n_classes)

    def _fit_target(
        self,
        source_model: SourceModel,
        source: Source | None,
        target: Target | None,
        plain: Inference | None = None,
    ) -> None:
        """Do all of a fit that follows the source's summary. `plain` is `_explain(target)`."""
        options, seed = settings_of(self, Options), self._seed
        known_prior = self._prior_by_output(options.target_prior, "target_prior")
        inference = reference = None
        if target is not None:
            announce(options.verbose, "Inferring the target")
            reference = plain or self._explain(target)
            inference = self._infer(reference)
            if not self._follows_inference():  # such a method reads the rows as they came
                inference = replace(inference, target=target)
            target = inference.target
            # What judges a model must not share its assumptions, or it would agree with itself.
            if reference.target.user_proba is not None:
                reference = infer(target.without_own_classifier())

        view, rng = self._own_view or source_model.view, np.random.default_rng(seed)
        if target is None or not self._learns_from_target:
            projection, classes = view.shared_with(None, rng)
        elif self._own_view is None and inference is not None and self._follows_inference():
            projection, classes = discriminative_subspace(inference, rng)
        elif self._own_view is None and not self._trains_network:
            projection, classes = target.space
        else:  # that space leans to the source's axes, and an adversary needs the target's as much
            projection, classes = view.shared_with(view.scaling(target.block), rng)
        scaling = None if self._own_view is None else view.scaling
        model = Model(len(self._columns), source_model, scaling, projection)
        device = self._choose_device()
        task = Task(model, classes, view.prior, source, inference, known_prior, seed, device)
        self.history_, self._n_labels = [], 0 if target is None else len(target.labelled)
        self._model, assumed_prior = self._adapt(task)
        self._describe_target(task, assumed_prior, reference)

    def _explain(self, target: Target) -> Inference:
        """Infer a target from its features alone, with any broken columns mended."""
        # A new class may differ in a few columns only, and would then pass for noise in them.
        is_closed = settings_of(self, Options).unknown_label is None
        is_closed &= set(target.labels) <= set(self._trained_classes.tolist())
        return infer(repaired(target, may_denoise=is_closed))

    def _infer(self, plain: Inference, use_known_prior: bool = True) -> Inference:
        """Add what the user knows to an inference: the shares, an open set, and labels."""
        options, target, inference = settings_of(self, Options), plain.target, plain
        prior = self._prior_by_output(
            options.target_prior if use_known_prior else None, "target_prior"
        )
        codes = self._codes(target.labels)
        if prior is not None:
            validation.refuse_ruled_out(prior[codes], target.labelled, target.labels)
        if options.unknown_label is not None:
            inference = infer_open_set(plain, prior)
        elif prior is not None:
            inference = infer(target, prior[: len(target.view.prior)])
        return correct(inference, codes, len(self._columns)) if len(codes) else inference

    def _follows_inference(self) -> bool:
        """Tell whether the model says what the inference found, and so can be adapted anew."""
        return False

    def _find_label(self, target: Target, can_refit: bool) -> np.ndarray:
        """Return the columns to leave out, because they are the label. Refuse if none can be."""
        if not (found := label_columns(target)).size or not self._learns_from_target:
            return found[:0]
        columns = target.view.scaling.input_columns(found)
        names = dict.fromkeys(self._input_names(self._origins(columns[:10])))
        cause = (
            f"Column {', '.join(map(repr, names))} seems to be the "
            "label: it gives away each source row's class, and is constant in Xt."
        )
        if can_refit:
            warnings.warn(f"{cause} It was left out.", stacklevel=4)
            return columns
        if beyond_doubt(target, found):
            raise ValueError(f"{cause} Drop it from both, and fit again.")
        warnings.warn(f"{cause} If it is, drop it from both and fit again.", stacklevel=4)
        return found[:0]

    def _describe_target(
        self,
        task: Task,
        assumed_prior: np.ndarray | None,
        reference: Inference | None,
    ) -> None:
        proba, prior = np.empty((0, task.model.n_outputs), np.float32), task.source_prior
        if task.inference is not None:
            target = task.inference.target
            progress = "Predicting Xt" if settings_of(self, Options).verbose else None
            proba = self._proba(target.X, target.known_for_all(), "Xt", task.device, progress)
            prior = proba.mean(axis=0, dtype=float)
        if task.known_prior is not None:
            prior = task.known_prior
        self.source_prior_, self.target_prior_ = map(self._as_prior, (task.source_prior, prior))
        if settings_of(self, Options).predict_for == "mean_recall":
            if assumed_prior is None:
                assumed_prior = self.target_prior_[self._columns]
                if task.known_prior is None and (lacking := 1 - len(proba) / FEWEST_ROWS) > 0:
                    assumed_prior += lacking * (self.source_prior_[self._columns] - assumed_prior)
            # Classes with more than a few rows count equally, and absent ones for little.
            weights = np.reciprocal(assumed_prior + 1 / max(len(proba), 100), dtype=np.float32)
            self._model = replace(self._model, class_weights=weights)
            proba = normalised(proba * weights)

        self.target_proba_, self.target_agreement_ = self._by_class(proba), np.nan
        if reference is not None:
            predicted = proba[reference.target.rows, : len(task.source_prior)].argmax(axis=1)
            self.target_agreement_ = reference.accuracy_of(predicted)
        self.n_iter_ = self.history_[-1]["step"] if self.history_ else 0
        known = self._columns[: len(task.source_prior)]
        among_known = normalised(self.target_prior_[known] + 1e-12)
        self.class_imbalance_ = prior_divergence(among_known, self.source_prior_[known])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


def _rows_in(X: Any) -> int:
    return next(iter(getattr(X, "shape", ())), 0)
