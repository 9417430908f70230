"""The saved format: a model's parts as dictionaries of plain arrays, and older formats."""

from dataclasses import fields, is_dataclass
from typing import Any, get_args, get_type_hints

import numpy as np

from skuda._features.encoding import Category, Encoding
from skuda._features.frames import GAP
from skuda._features.projection import Projection
from skuda._features.quantising import packed, unpacked
from skuda._features.scaling import Scaling
from skuda._model.model import Model
from skuda._model.parts import Network

SAVED_FORMAT = 3
_GAPS_IN_2 = "None", "nan", "<NA>", "NaT"
_RENAMED_IN_3 = {
    "as_is": "unadapted",
    "bumps": "rbf",
    "decay": "gamma",
    "hedge": "smoothing",
    "kept": "source_term",
    "rehearsal": "cross_validation",
    "shares": "prior",
    "sharpness": "inverse_temperature",
    "signs": "frequencies",
}


def to_plain(part: Any) -> Any:
    if isinstance(part, tuple):
        return tuple(map(to_plain, part))
    if isinstance(part, np.ndarray):
        return packed(part)
    if is_dataclass(part):
        return {field.name: to_plain(getattr(part, field.name)) for field in fields(part)}
    return part


def from_plain(saved: Any, annotation: Any) -> Any:
    """Rebuild parts by their type annotations, so that a file names no private class."""
    kinds = [kind for kind in (annotation, *get_args(annotation)) if is_dataclass(kind)]
    if isinstance(saved, tuple):
        return tuple(from_plain(item, next(iter(kinds), None)) for item in saved)
    if not kinds or saved is None:
        return unpacked(saved)
    kind: Any = kinds[0]
    hints = get_type_hints(kind)
    return kind(**{name: from_plain(value, hints[name]) for name, value in saved.items()})


def upgraded(state: dict[str, Any]) -> dict[str, Any]:
    """Return a saved estimator's state in the current format."""
    if (found := state["_saved_format"]) > SAVED_FORMAT:
        raise ValueError(
            f"This model was saved in format {found} by a newer skuda; this one reads up to "
            f"format {SAVED_FORMAT}. Upgrade skuda to open it."
        )
    if found == 1:
        return _from_format_1(dict(state))
    if found == 2 and (fitted := _from_format_2(state["fitted"])):
        return state | {"fitted": fitted | {"_encoding": _encoding_from_2(fitted.get("_encoding"))}}
    return state


def _encoding_from_2(old: dict[str, Any] | None) -> dict[str, Any] | None:
    """Format 2 encoded only for a user's classifier, and gave an unknown category all zeros."""
    if old is None or not old["categories"]:
        return None
    numbers = [position for position, values in enumerate(old["categories"]) if values is None]
    outputs = iter(old["names"].tolist())
    names = {position: next(outputs) for position in numbers}
    categories = []
    for position, values in enumerate(old["categories"]):
        if values is not None:
            for value in values:
                names[position] = next(outputs).removesuffix(f"={value}")
            renamed = [GAP if v in _GAPS_IN_2 else v.strip().removesuffix(".0") for v in values]
            category = Category(position, np.array(renamed), None, np.zeros(len(values), "f4"))
            categories += [category] * bool(len(values))
    encoding = Encoding(
        old["medians"],
        np.ones(len(numbers)),  # not known, so that no gap counts as new
        np.empty(0, int),
        np.array([names.get(n, n) for n in range(len(old["categories"]))], object),
        np.array(numbers, int),
        categories=tuple(categories),
    )
    return to_plain(encoding)


def _from_format_2(part: Any) -> Any:
    if isinstance(part, tuple):
        return tuple(map(_from_format_2, part))
    if isinstance(part, dict):
        return {_RENAMED_IN_3.get(key, key): _from_format_2(item) for key, item in part.items()}
    return part


def _from_format_1(state: dict[str, Any]) -> dict[str, Any]:
    """Format 1 was the estimator's attributes, with no source model and no summary."""
    del state["_saved_format"]
    if "_predictor" not in state:
        return {"parameters": state, "fitted": {}}
    old, layers = state.pop("_compression"), state.pop("_predictor")
    scaling = Scaling()
    if old["unit"] is not None:
        factor = np.broadcast_to(1 / old["unit"], state["n_features_in_"]).copy()
        root = np.ones(len(factor), bool) if old["root"] else None
        scaling = Scaling(None, root, old["offset"], factor)
    centred = old["center"] is not None
    projection = Projection(None, None, old["axes"], old["center"], old["radius"], centred)
    network = None
    if layers["classifier"] is not None:
        encoders = (layers[f"{domain}_encoder"] for domain in ("source", "target"))
        network = Network(layers["classifier"], *((layer,) if layer else () for layer in encoders))
    model = Model(len(state["_columns"]), None, scaling, projection, network=network)
    names = [name for name in state if name.endswith("_") or name.startswith("_column")]
    fitted = {name: state.pop(name) for name in names}
    fitted |= {"_model": to_plain(model), "_summary": None, "_own_view": None, "_encoding": None}
    return {"parameters": state, "fitted": fitted}
