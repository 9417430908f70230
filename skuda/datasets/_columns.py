"""Decide which columns of a delimited file are features, labels, domains and index."""

from collections.abc import Sequence
from io import TextIOWrapper
from pathlib import Path

import numpy as np

from skuda.datasets._compressed import open_bytes
from skuda.datasets._contents import Column, Contents, find_name, role_of
from skuda.datasets._delimited import Table, is_number

_BLOCK_ROWS = 256
_LARGEST_EXACT_FLOAT32 = 2**24
_ROWS_THAT_REPEAT_A_LABEL = 20
_MAYBE_AN_INDEX = (
    "its first column holds whole numbers that may be an index. Pass index=True if it is, "
    "index=False if it is a feature, or labels=0."
)


def read_table(
    path: Path,
    *,
    features: str | None = None,
    labels: Column | None = "auto",
    domain_column: Column | None = "auto",
    ignore: Column | Sequence[Column] = (),
    index: bool | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
) -> Contents:
    with TextIOWrapper(open_bytes(path, features), encoding) as file:
        table = Table(file, header, delimiter, decimal)
        label_at = _find_column(table, "labels", labels)
        domain_at = _find_column(table, "domain_column", domain_column)
        ignore = [ignore] if isinstance(ignore, Column) else ignore
        ignored = {_find_column(table, "ignore", column) for column in ignore}
        if labels == "auto" and label_at in ignored:
            label_at = None
        set_aside = {label_at, domain_at, 0 if index else None, *ignored}
        by_name = {
            column
            for column, name in enumerate(table.names)
            if (not name or role_of(name) not in (None, "features")) and column not in set_aside
        }
        by_value = {column for column, cell in enumerate(table.first_row) if not is_number(cell)}
        table.read(column for column in set_aside | by_name | by_value if column is not None)

    set_aside |= by_name - _restore_measurements(table, by_name)
    set_aside |= {column for column, cells in table.text.items() if (cells == "").all()}
    columns = [column for column in range(table.width) if column not in set_aside]
    whole = _whole_number_columns(table)
    if index is None and len(columns) > 1 and columns[0] == 0 and _starts_with_index(table, whole):
        del columns[0]
    if labels == "auto" and label_at is None and len(columns) > 1:
        label_at = _unnamed_label_column(table, columns, whole)
    columns = [column for column in columns if column != label_at]
    _refuse_text(table, columns)
    if not columns:
        raise ValueError("it has no feature columns.")
    # An index repeats where data frames were joined.
    if index is None and not table.names and _discrete(table, columns, whole) == [0] != columns:
        raise ValueError(_MAYBE_AN_INDEX)
    y, domains = (None if c is None else _values(table, c) for c in (label_at, domain_at))
    return Contents(_keep_columns(table.numbers, columns), y, domains, table.line_numbers)


def read_label_column(path: Path, labels: Column | None, encoding: str) -> Contents:
    with TextIOWrapper(open_bytes(path), encoding) as file:
        table = Table(file)
        column = _find_column(table, "labels", labels)
        # Two columns are a name or an index, then the label.
        if column is None and table.width > 2:
            raise ValueError(f"it has {table.width} columns. Choose one with labels=.")
        table.read(range(table.width))
    values = table.text[table.width - 1 if column is None else column]
    return Contents(None, values, None, table.line_numbers)


def _find_column(table: Table, argument: str, wanted: Column | None) -> int | None:
    if isinstance(wanted, int | np.integer):
        if isinstance(wanted, bool) or not -table.width <= wanted < table.width:
            raise ValueError(f"{argument}={wanted} is not one of its {table.width} columns.")
        return int(wanted) % table.width
    name = find_name(table.names, argument, wanted)
    return None if name is None else table.names.index(name)


def _values(table: Table, column: int) -> np.ndarray:
    return table.text[column] if column in table.text else table.numbers[:, column].copy()


def _whole_number_columns(table: Table) -> np.ndarray:
    whole = np.ones(table.width, dtype=bool)
    for start in range(0, len(table.numbers), _BLOCK_ROWS):
        block = table.numbers[start : start + _BLOCK_ROWS]
        whole &= ((block == np.round(block)) | np.isnan(block)).all(axis=0)
    return whole


def _restore_measurements(table: Table, columns: set[int]) -> set[int]:
    """Fractions are features under any name, as in a file of x, y and z."""
    restored = set()
    for column in columns:
        cells = table.text[column]
        if all(map(is_number, cells)) and (cells.astype(float) % 1 > 0).any():
            table.numbers[:, column] = table.text.pop(column).astype(float)
            restored.add(column)
    return restored


def _discrete(table: Table, columns: list[int], whole: np.ndarray) -> list[int]:
    # Constant columns are no evidence: a network's dead units are always zero.
    return [c for c in columns if whole[c] and len(np.unique(_values(table, c))) > 1]


def _holds_names(cells: np.ndarray) -> bool:
    return not any(is_number(cell.replace(",", ".")) for cell in cells)


def _starts_with_index(table: Table, whole: np.ndarray) -> bool:
    values = _values(table, 0)
    if not whole[0] or len(values) < 2 or len(np.unique(values)) < len(values):
        return False
    if 0 in table.text:
        return _holds_names(values)
    if values[0] in (0, 1) and (np.diff(values) == 1).all():
        return True
    raise ValueError(_MAYBE_AN_INDEX)


def _unnamed_label_column(table: Table, columns: list[int], whole: np.ndarray) -> int | None:
    """The last column, where it alone could be labels; None where neither end could be."""
    *others, last = columns
    _refuse_text(table, others)
    discrete, values = _discrete(table, columns, whole), _values(table, last)
    if not whole[last] and columns[0] not in discrete:
        return None
    if (
        discrete == [last]
        and (not table.names or is_number(table.names[last]))
        and len(np.unique(values)) < max(len(values), _ROWS_THAT_REPEAT_A_LABEL)
        and (_holds_names(values) if last in table.text else values.max() < _LARGEST_EXACT_FLOAT32)
    ):
        return last
    _refuse_text(table, [last])
    suspect = last if whole[last] else columns[0]
    raise ValueError(
        f"{table.describe(suspect)} holds only whole numbers, so it may be labels or a feature. "
        f"Pass labels={-1 if suspect == table.width - 1 else suspect} if it is the labels, or "
        "labels=None if the file has none."
    )


def _refuse_text(table: Table, columns: list[int]) -> None:
    for column in columns:
        if column in table.text:
            cell = table.first_row[column]
            raise ValueError(table.not_a_number(table.line_numbers[0], column, cell))


def _keep_columns(numbers: np.ndarray, columns: list[int]) -> np.ndarray:
    """Close the gaps in place, since a copy would double the memory."""
    shape = len(numbers), len(columns)
    kept = numbers.reshape(-1)[: shape[0] * shape[1]].reshape(shape)
    for start in range(0, len(numbers), _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        kept[rows] = numbers[rows].take(columns, axis=1)
    return kept
