"""Decide which columns of a table are features, labels, domains and index."""

import re

import numpy as np

from skuda.datasets._contents import MISSING, Contents, find_name, is_number, role_of
from skuda.datasets._labels import from_one_hot
from skuda.datasets._request import Request
from skuda.datasets._table import Table, listed

_BLOCK_ROWS = 256
_ROWS_THAT_REPEAT_A_LABEL = 20
_ROWS_THAT_SHOW_A_TYPE = 1000
_OTHER_ROLES = ("labels", "domain_column", "index")
_DUMMY = re.compile(r"(?i)^(y|label|class|target)_")  # as pd.get_dummies names them
_LIKE_A_NUMBER = re.compile(r"[^\w]*\d[\d.,' ]*(e[-+]?\d+)?\W*|-?inf", re.I)  # also $1,200 and 5%
_MAYBE_AN_INDEX = "its first column may be an index. Pass index=True, index=False or labels=0."


def choose_columns(table: Table, request: Request) -> Contents:
    names, numbers, auto = table.names, table.numbers, request.labels == "auto"
    blocks = np.split(numbers, cuts := range(_BLOCK_ROWS, len(numbers), _BLOCK_ROWS))
    whole = ~np.any([(block > np.floor(block)).any(axis=0) for block in blocks], axis=0)
    lowest, highest = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    discrete = whole & (lowest < highest)  # A network's dead units are constant, and no evidence.

    kept, ignored = ({*_find(table, request, name, set())} for name in ("keep", "ignore"))
    label_at = _find(table, request, "labels", kept | ignored)
    domain_at = _find(table, request, "domain_column", kept)
    taken = {*label_at, *domain_at, *ignored, 0 if request.index else None}
    # Fractions are features under any name, as in a file of x, y and z.
    named = {c for c, name in enumerate(names) if not name or role_of(name) in _OTHER_ROLES}
    by_name = {column for column in named - taken - kept if whole[column]}
    filled = np.flatnonzero(~np.isnan(lowest) | bool(names))  # Lines may end with a delimiter.
    columns = [c for c in range(filled[0], filled[-1] + 1) if c not in taken and c not in by_name]
    may_index = request.index is None and 0 not in kept and len(columns) > 1 and columns[0] == 0
    if may_index and whole[0] and _is_index(table.values(0)):
        del columns[0]
    dummies = [c for c in columns if names and _DUMMY.match(names[c]) and c not in kept]
    unnamed = auto and not label_at and len(columns) > 1
    if not label_at and len(dummies) > 1 and np.isin(numbers[:, dummies], (0, 1)).all():
        label_at = dummies
    elif unnamed and (whole[columns[-1]] or discrete[columns[0]]):
        _refuse_text(table, columns[:-1], request, kept)
        is_class = request.format == "arff" and whole[columns[-1]]  # Weka's convention
        label_at = [_last_if_labels(table, columns, discrete, is_class, request)]
    columns = [column for column in columns if column not in label_at]
    _refuse_text(table, columns, request, kept)
    rivals = [column for column in columns if discrete[column]]
    if may_index and not names and rivals == [0] != columns:  # It repeats where frames were joined.
        raise ValueError(_MAYBE_AN_INDEX)
    for column in by_name | {*(label_at if auto and names and rivals else ())}:
        if discrete[column] and columns:
            _refuse_misleading_name(names[column], table.values(column), column < columns[0])
    y = None if request.labels is None else _labels(table, label_at)
    domains = _labels(table, domain_at)
    # Close the gaps in place, since a copy would double the memory.
    X = numbers.reshape(-1)[: len(numbers) * len(columns)].reshape(len(numbers), len(columns))
    for narrow, block in zip(np.split(X, cuts), blocks, strict=True):
        narrow[:] = block.take(columns, axis=1)
    text = [(n, table.exact[c]) for n, c in enumerate(columns) if table.is_text(c)]
    return Contents(X, y, domains, table.line_numbers, names and [names[c] for c in columns], text)


def choose_label_column(table: Table, request: Request) -> Contents:
    columns = _find(table, request, "labels", set()) or list(range(table.numbers.shape[1]))
    if len(columns) == 2 and (table.numbers[:, columns].sum(axis=1) != 1).any():
        del columns[0]  # a name or an index, then the label
    return Contents(None, _labels(table, columns), None, table.line_numbers)


def _find(table: Table, request: Request, argument: str, taken: set[int]) -> list[int]:
    found, width = list[int](), table.numbers.shape[1]
    for wanted in listed(getattr(request, argument)):
        if isinstance(wanted, str):
            names = [
                name for c, name in enumerate(table.names) if wanted != "auto" or c not in taken
            ]
            found += map(table.names.index, listed(find_name(names, argument, wanted)))
        elif isinstance(wanted, bool) or not -width <= wanted < width:
            raise ValueError(f"{argument}={wanted} is not one of its {width} columns.")
        else:
            found.append(int(wanted) % width)
    return found


def _labels(table: Table, columns: list[int]) -> np.ndarray | None:
    if len(columns) < 2:
        return table.values(columns[0]) if columns else None
    codes, names = from_one_hot(table.numbers[:, columns]), table.names
    return np.array([_DUMMY.sub("", names[c]) for c in columns])[codes] if names else codes


def _holds_names(values: np.ndarray) -> bool:
    return values.dtype.kind == "U" and not any(is_number(v.replace(",", ".")) for v in values)


def _is_index(values: np.ndarray) -> bool:
    distinct = len(np.unique(values)) == len(values) > 1
    if not distinct or values.dtype.kind == "U":
        return distinct and _holds_names(values)
    if values[0] in (0, 1) and (np.diff(values) == 1).all():
        return True
    raise ValueError(_MAYBE_AN_INDEX)


def _last_if_labels(
    table: Table, columns: list[int], discrete: np.ndarray, usual: bool, request: Request
) -> int:
    """Return the last column, if it alone could be labels or its format puts them there."""
    last, values = columns[-1], table.values(columns[-1])
    alone = discrete[last] and discrete[columns].sum() == 1
    if not _holds_names(values):
        _refuse_text(table, [last], request, set())
    likely = usual or (alone and (not table.names or is_number(table.names[last])))
    if likely and len(np.unique(values)) < max(len(values), _ROWS_THAT_REPEAT_A_LABEL):
        return last
    suspect = columns[0] if discrete[columns[0]] and not discrete[last] else last
    raise ValueError(
        f"column {table.names[suspect] if table.names else suspect!r} may be labels or a feature. "
        f"Pass labels={-1 if suspect == len(discrete) - 1 else suspect} if it is the labels, a "
        "list of columns if they are one-hot, or labels=None if the file has none."
    )


def _refuse_misleading_name(name: str, values: np.ndarray, leads: bool) -> None:
    """Whole-number features are often called category or index."""
    if values.dtype.kind == "U" or name.lower() not in ("category", "index", "idx"):
        return
    counts = (leads and len(np.unique(values)) == len(values)) or np.median(np.diff(values)) == 1
    if name.lower() == "category" or not counts:
        raise ValueError(
            f"{name!r} may be a feature. Pass keep={name!r} if so, ignore={name!r} to leave it "
            "out, and labels= to say which column holds the labels."
        )


def _refuse_text(table: Table, columns: list[int], request: Request, kept: set[int]) -> None:
    """Text is a feature in a frame, unless it is mostly numbers, which may be misprinted."""
    for column in filter(table.is_text, columns):
        cells = table.exact[column]
        filled = cells[~np.isin(cells, MISSING)][:_ROWS_THAT_SHOW_A_TYPE]
        is_misprint = 2 * sum(bool(_LIKE_A_NUMBER.fullmatch(cell)) for cell in filled) >= len(
            filled
        )
        row = np.argmin([cell in MISSING or bool(is_number(cell)) for cell in cells])
        is_misprint &= not is_number(cells[row]) and column not in kept
        if request.as_frame is False or is_misprint:
            lines, name = table.line_numbers, table.names[column] if table.names else column
            raise ValueError(
                f"{f'row {row}' if lines is None else f'line {lines[row]}'} has "
                f"{str(cells[row])[:40]!r} in column {name!r}, not a number. Correct it, or pass "
                f"labels={name!r}, domain_column={name!r}, ignore={name!r}, decimal= or, to read "
                f"it as text, {f'keep={name!r}' if request.as_frame else 'as_frame=True'}."
            )
