"""Read the labels that a user gives for some of a target's rows."""

from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from skuda._core.spelling import composed, spelling
from skuda._features.arrays import to_host

AMBIGUOUS_KEYS = (
    "The keys of yt could be positions in Xt or values of its index, which are other rows. Pass a "
    "Series: pd.Series(yt) if they are the index, and pd.Series(yt.values(), Xt.index[list(yt)]) "
    "if they are positions."
)
_FORMS = "Pass a dict from a row's position to its label, such as dict(zip(rows, labels))."


def read_labels(
    yt: Any, n_rows: int, classes: np.ndarray, index: Any = None
) -> tuple[np.ndarray, list[Any]]:
    """Return the labelled rows in order, and their labels. `index` is the target's, if a frame."""
    known = classes.tolist()
    spellings = {spelling(label): label for label in known}
    # Classes that are spelt alike, such as 'a' and 'A', each stand for themselves.
    accepted = {_key(label): label for label in known}
    found = {}
    for row, label in _pairs(yt, n_rows, index):
        label = label.item() if getattr(label, "ndim", None) == 0 else label
        if _is_missing(label, known):
            continue
        if not isinstance(label, str | Real):
            raise ValueError(f"yt has {label!r} for row {row}, which is not one label.")
        if (key := _key(label)) not in accepted:
            accepted[key] = _as_class(label, row, known[0], spellings)
            if label == -1 and label not in known and not isinstance(yt, Mapping):
                raise ValueError(f"yt has -1 for row {row}. Mark unlabelled rows with None or NaN.")
        found[row] = accepted[key]
    rows = sorted(found)
    return np.array(rows, int), [found[row] for row in rows]


def read_positions(rows: Any, n_rows: int, name: str, advice: str = "") -> np.ndarray:
    if not isinstance(rows := to_host(rows), Iterable):
        raise ValueError(f"{name} must be a list of positions in Xt; got {rows!r}.")
    for row in (rows := list(rows)):
        if not isinstance(row, Integral) or isinstance(row, bool) or not 0 <= int(row) < n_rows:
            cause = f"{name} names row {row!r}, but Xt's rows are the positions 0 to {n_rows - 1}."
            raise ValueError(cause + advice)
    return np.array(rows, int)


def _key(label: Any) -> tuple[type, Any]:
    return type(label), composed(label) if isinstance(label, str) else label


def _pairs(yt: Any, n_rows: int, index: Any) -> Iterable[tuple[int, Any]]:
    if yt is None:
        return []
    if isinstance(yt, Mapping):
        advice = " For labels by a frame's index, pass pd.Series(labels)."
        return zip(read_positions(yt, n_rows, "yt", advice).tolist(), yt.values(), strict=True)
    values: Any = np.ma.asarray(to_host(yt), object)
    if (rows := _aligned(getattr(yt, "index", None), index)) is not None and values.size == len(
        rows
    ):
        return zip(rows.tolist(), values.ravel().tolist(), strict=True)
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"yt has shape {values.shape}, but a sequence needs a label or None for each of Xt's "
            f"{n_rows} rows. {_FORMS}"
        )
    return enumerate(values.ravel().tolist())


def _aligned(own: Any, index: Any) -> np.ndarray | None:
    """Return where in the target's index a Series' rows are, or None if it is not of those rows."""
    if not (hasattr(own, "isin") and hasattr(index, "isin")) or own.equals(index):
        return None
    if not (shared := own.isin(index)).all():
        if len(own) != len(index):
            raise ValueError(f"yt has the index {own[~shared][0]!r}, which Xt lacks. {_FORMS}")
        return None
    if not (own.is_unique and index.is_unique):
        raise ValueError(f"yt cannot be aligned with Xt, as an index has repeats. {_FORMS}")
    return index.get_indexer(own)


def could_mean_the_index(yt: Any, index: Any) -> bool:
    """Tell whether a dict's positions are also values of the frame's index, for other rows."""
    if not (isinstance(yt, Mapping) and hasattr(index, "isin")):
        return False
    rows = list(yt)
    return all(row in index for row in rows) and index[rows].tolist() != rows


def _is_missing(label: Any, known: list[Any]) -> bool:
    """An array of text holds a gap as "nan" or "None", and a spreadsheet as an empty cell."""
    if isinstance(label, str) and label in known:
        return False
    return str(label).strip() in ("", "nan", "None", "<NA>")


def _as_class(label: Any, row: int, example: Any, spellings: dict[str, Any]) -> Any:
    """Return the label in the classes' own type, and note its spelling if it is new."""
    same_kind = isinstance(label, str) == isinstance(example, str)
    if isinstance(label, bool):
        same_kind = isinstance(example, bool)
    like = spellings.get(spelling(label))
    if like is not None:
        if same_kind and like == label:
            return like
        raise ValueError(
            f"yt has {label!r} for row {row}, which differs from the class {like!r} only in case, "
            f"spaces, punctuation or type. Write it as {like!r}."
        )
    whole = isinstance(label, str) or label % 1 == 0
    if not (same_kind and whole) or isinstance(example, bool):
        raise ValueError(
            f"yt has {label!r} for row {row}, which cannot be a class beside {example!r}."
        )
    return spellings.setdefault(spelling(label), type(example)(label))
