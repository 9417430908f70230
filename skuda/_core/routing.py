"""Give an estimator the target that matches its source, whatever it is wrapped in.

scikit-learn treats `Xt` as metadata: a Pipeline does not transform it, and cross-validation slices
it if it has as many rows as the source. Both would give a wrong model without a word. So `Xt` is
followed up the call stack, by identity, and either put right or refused.
"""

import copy
import inspect
from types import FrameType
from typing import Any, ClassVar, SupportsIndex
from weakref import WeakKeyDictionary

from sklearn.compose import ColumnTransformer
from sklearn.ensemble import BaggingClassifier, StackingClassifier
from sklearn.feature_selection import RFE, SequentialFeatureSelector
from sklearn.multioutput import ClassifierChain
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import AutoRequestMixin

from skuda._core import callers
from skuda._features.frames import in_order

_BY_HAND = "or transform the source and Xt by hand and fit without the Pipeline."
_WRAP = "Pass Xt=(Xt,), which is never sliced."
# In a worker process: why an estimator that was sent here must not be fitted.
_refusals: WeakKeyDictionary[Any, str] = WeakKeyDictionary()


class TargetRoutingMixin(AutoRequestMixin):
    """Refuse to be fitted in a worker whose stack would hide what `Xt` still needs.

    On its way to a worker an estimator is cloned, asked for its routing or pickled, which is the
    last moment at which the whole stack shows. List this before `BaseEstimator`.
    """

    __metadata_request__fit: ClassVar = {"Xt": True}

    def __sklearn_clone__(self) -> Any:
        _refuse_blind_workers(self)
        twin = super().__sklearn_clone__()
        callers.note_clone(self, twin)
        if self in _refusals:
            _refusals[twin] = _refusals[self]
        return twin

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        reduced = super().__reduce_ex__(protocol)
        try:
            for sender in callers.senders_to_processes(self, TargetRoutingMixin):
                _refuse_unfinished_target(self, sender)
        except ValueError as refusal:
            # Raised here, it would reach the user as a pool's "could not pickle the task".
            return (_refusing, (type(self), str(refusal)), *reduced[2:])
        return reduced

    def get_metadata_routing(self) -> Any:
        """Return the metadata that this estimator's methods request."""
        _refuse_blind_workers(self)
        return super().get_metadata_routing()


def resolve_target(estimator: Any, Xt: Any) -> Any:
    """Return `Xt` unwrapped, whole, and transformed as the source was. Call it once per `fit`."""
    if estimator in _refusals:
        raise ValueError(_refusals[estimator])
    Xt, steps = _trace(estimator, _unwrap(Xt), inspect.currentframe())
    if steps:
        Xt = copy.deepcopy(Xt)  # a step may work in place
    for step in steps:
        Xt = step.transform(in_order(Xt, getattr(step, "feature_names_in_", None)))
    return Xt


def _trace(estimator: Any, Xt: Any, innermost: FrameType | None) -> tuple[Any, list[Any]]:
    """Return the whole target and the fitted steps that it has yet to pass through."""
    whole = Xt
    steps: list[Any] = []
    altered = False  # code further in has changed Xt, so nothing further out can be made up for
    stored = False  # Xt is an attribute of an estimator
    callee = None
    for frame in callers.across_threads(innermost, estimator, TargetRoutingMixin):
        owner = callers.estimator_being_fitted(frame)
        if isinstance(owner, TargetRoutingMixin) and owner is not estimator:
            break  # it has resolved the target that it passes on

        if isinstance(owner, Pipeline) and owner is not callee:
            position, params = callers.running_step(owner, frame)
            # This leaves out "passthrough", None and imbalanced-learn's samplers.
            earlier = [step for _, step in owner.steps[:position] if hasattr(step, "transform")]
            if earlier and params is None:
                raise ValueError(
                    f"Cannot tell whether {type(owner).__name__} has transformed Xt, because it "
                    f"has a fit of its own. Use scikit-learn's Pipeline, {_BY_HAND}"
                )
            if params and (key := _target_key(params, Xt)):
                given = _unwrap(params[key])
                altered |= given is not Xt
                if earlier and key in (owner.transform_input or ()):
                    _refuse_in_place(owner[:position], same_object=given is Xt)
                elif earlier and altered:
                    raise ValueError(
                        "Xt was changed before a Pipeline's earlier steps could be applied to it. "
                        "Turn metadata routing on and give every Pipeline transform_input=['Xt'], "
                        + _BY_HAND
                    )
                else:
                    steps = earlier + steps
                Xt = given
            elif earlier and stored and position == len(owner.steps) - 1:
                raise ValueError(
                    "Xt is stored in an estimator, so it skips the Pipeline's earlier steps. "
                    f"Pass Xt to the Pipeline's fit, {_BY_HAND}"
                )
        elif _changes_columns(owner, callee) and _target_key(callers.fit_params(frame), Xt):
            raise ValueError(
                f"{type(owner).__name__} changes the columns of the source but not those of Xt. "
                f"Choose the columns in an earlier step of a Pipeline that ends in "
                f"{type(estimator).__name__}, or prepare the source and Xt by hand."
            )

        passed, unsliced = callers.fold_params(frame)
        if (key := _target_key(passed, Xt)) and _unwrap(unsliced[key]) is not Xt:
            altered |= _unwrap(passed[key]) is not Xt
            Xt = _unwrap(unsliced[key])
            if unsliced[key] is not passed[key]:
                if altered:
                    raise ValueError(
                        f"Cross-validation sliced Xt, which has as many rows as the source. {_WRAP}"
                    )
                whole = Xt

        if owner is not None:
            stored |= any(value is Xt for value in vars(owner).values())
            callee = owner
    return whole, steps


def _refuse_blind_workers(estimator: Any) -> None:
    for frame in callers.outwards(inspect.currentframe()):
        if callers.runs_in_workers(frame):
            _refuse_unfinished_target(estimator, frame)


def _refuse_unfinished_target(estimator: Any, sender: FrameType) -> None:
    params = callers.fit_params(sender)
    if not (key := _target_key(params, None)):
        return
    Xt = _unwrap(params[key])
    whole, steps = _trace(estimator, Xt, sender)
    if steps:
        raise ValueError(
            "Parallel fits inside a Pipeline cannot apply its earlier steps to Xt. Put the "
            "Pipeline inside the search or ensemble, set n_jobs=1, or turn metadata routing "
            "on and give the Pipeline transform_input=['Xt']."
        )
    if whole is not Xt:
        raise ValueError(
            "Cross-validation sliced Xt, which has as many rows as the source, and parallel "
            f"fits inside it cannot recover the rest. {_WRAP}"
        )


def _refusing(cls: type, reason: str) -> Any:
    estimator: Any = object.__new__(cls)
    _refusals[estimator] = reason
    return estimator


def _refuse_in_place(earlier: Pipeline, same_object: bool) -> None:
    if same_object or callers.works_in_place(earlier):
        raise ValueError(
            "With transform_input, a step that works in place overwrites Xt, and the next fit "
            "would transform it again. Reload Xt and drop transform_input, or set copy=True."
        )


def _target_key(params: callers.Params, Xt: Any) -> str | None:
    """Return the key that holds `Xt` or, failing that, what `Xt` may have been made from."""
    # A routing alias or a wrapper can give the target any name.
    keys = [
        key
        for key, value in params.items()
        if hasattr(value, "__len__")
        and not isinstance(value, str | dict)
        and not key.endswith(("sample_weight", "groups"))
    ]
    return max(keys, key=lambda key: (_unwrap(params[key]) is Xt, key.endswith("Xt")), default=None)


def _unwrap(Xt: Any) -> Any:
    wrapped = isinstance(Xt, tuple) and len(Xt) == 1 and not isinstance(Xt[0], str | bytes)
    return Xt[0] if wrapped else Xt


def _changes_columns(owner: Any, callee: Any) -> bool:
    if isinstance(owner, BaggingClassifier):
        takes_all = isinstance(owner.max_features, float) and owner.max_features == 1
        return owner.bootstrap_features or not takes_all
    if isinstance(owner, StackingClassifier):
        return callee is not None and callee is getattr(owner, "final_estimator_", None)
    return isinstance(owner, RFE | SequentialFeatureSelector | ColumnTransformer | ClassifierChain)
