"""Gather pyarrow's batches of rows into one float32 array."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from skuda.datasets._contents import MISSING, is_code, is_number, role_of
from skuda.datasets._request import Request


class Table(NamedTuple):
    names: list[str]  # empty without a header
    numbers: np.ndarray  # text is numbered by its distinct values
    exact: dict[int, np.ndarray]  # some columns again, as float64 or text
    line_numbers: Any = None

    def is_text(self, column: int) -> bool:
        return column in self.exact and self.exact[column].dtype.kind == "U"

    def values(self, column: int) -> np.ndarray:
        return self.exact[column] if column in self.exact else self.numbers[:, column].copy()


def listed(columns: Any) -> list[Any]:
    return [] if columns is None else np.array(columns, object, ndmin=1).tolist()


def exact_columns(names: list[str], is_text: list[bool], request: Request) -> list[int]:
    """Return the columns that float32 could spoil: text, both ends, and any with a role."""
    marked = {0, -1, *listed(request.labels), request.domain_column, *listed(request.ignore)}
    marked |= {*listed(request.keep)}
    marked |= {name for name in names if not name or role_of(name)}
    keys = ({c, c - len(is_text), *names[c : c + 1]} for c in range(len(is_text)))
    return [column for column, key in enumerate(keys) if is_text[column] or key & marked]


def gather(
    names: list[str],
    batches: Iterable[Any],
    exact: list[int],
    decimal: str = ".",
    typed: bool = False,
) -> Table:
    """`typed` says that the file itself declares which columns are text."""
    import pyarrow as pa

    buffer, cells = bytearray(), {column: list[str]() for column in exact}  # grows without a copy
    for batch in batches:
        columns = batch.columns
        for column in exact:
            cells[column] += columns[column].cast(pa.string()).fill_null("").to_pylist()
            columns[column] = pa.nulls(len(batch), pa.float32())
        block = pa.RecordBatch.from_arrays(columns, batch.schema.names).to_tensor(null_to_nan=True)
        buffer += np.asarray(block, np.float32, order="C").data
    table = Table(names, np.frombuffer(buffer, np.float32).reshape(-1, exact[-1] + 1), {})
    for column in exact:
        text = [cell.strip() for cell in cells[column]]
        plain = ["nan" if cell in MISSING else cell.replace(decimal, ".") for cell in text]
        distinct = set(plain)
        codes = {cell.lstrip("0") or "0" for cell in filter(is_code, distinct)}
        numeric = all(map(is_number, distinct)) and not (codes if typed else codes & distinct)
        table.exact[column] = values = np.array(plain, float) if numeric else np.array(text)
        table.numbers[:, column] = values if numeric else np.unique(values, return_inverse=True)[1]
    return table
