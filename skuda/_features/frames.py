"""Read the columns of a pandas, polars or pyarrow frame, or of an array of objects."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

GAP = ""  # the name of the category of missing values
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d)?)?")


def is_frame(X: Any) -> bool:
    return nw.dependencies.is_into_dataframe(X)


def column_names(X: Any) -> list[Any]:
    return list(X.column_names if nw.dependencies.is_pyarrow_table(X) else X.columns)


def in_order(X: Any, names: Iterable[Any] | None) -> Any:
    """Return a frame with these columns in this order, if they are all that it has."""
    if names is None or not is_frame(X):
        return X
    found, names = column_names(X), list(names)
    if found == names or len(found) != len(names) or set(found) != set(names):
        return X
    return nw.from_native(X)[:, [found.index(name) for name in names]].to_native()


def has_only_numbers(X: Any) -> bool:
    if not is_frame(X):
        return X.dtype.kind in "biuf"
    if nw.dependencies.is_pandas_dataframe(X):  # narwhals' schema is slow for thousands of columns
        return all(kind.kind in "biuf" for kind in set(X.dtypes))
    return all(kind.is_integer() or kind.is_float() for kind in nw.from_native(X).schema.dtypes())


class Columns:
    """Each column by its position, as numbers, as dates or as categories."""

    def __init__(self, X: Any) -> None:
        self.table: Any = nw.from_native(X) if is_frame(X) else X
        self.n_rows, width = self.table.shape
        self.names = column_names(X) if is_frame(X) else list(range(width))

    def values(self, position: int) -> np.ndarray:
        if isinstance(self.table, np.ndarray):
            return self.table[:, position]
        column = self.table.get_column(self.names[position])
        if column.dtype == nw.Datetime:
            column = column.dt.replace_time_zone(None)  # the hour of the day is the local one
        if column.dtype.is_nested():
            raise self._not_single(position)
        return column.to_numpy()

    def is_categorical(self, position: int) -> bool:
        if isinstance(self.table, np.ndarray):
            return False
        return self.table.get_column(self.names[position]).dtype in (nw.Categorical, nw.Enum)

    def categories(self, position: int, step: int = 1) -> tuple[list[str], np.ndarray]:
        """Return the names of the distinct values, which may repeat, and each row's among them."""
        values = self.values(position)[::step]
        if values.dtype != object:
            distinct, codes = np.unique(values, return_inverse=True)
            if values.dtype.kind == "M":
                distinct = distinct.astype("M8[us]")
            return list(map(category_name, distinct.tolist())), codes
        numbers: dict[Any, int] = defaultdict(count().__next__)
        try:
            codes = np.fromiter(map(numbers.__getitem__, values), np.intp, len(values))
        except TypeError as error:
            raise self._not_single(position) from error
        return list(map(category_name, numbers)), codes

    def numbers(self, position: int) -> np.ndarray:
        values = self.values(position)
        if values.dtype.kind == "m":
            return values / np.timedelta64(1, "s")
        if values.dtype.kind in "biuf":
            return values
        names, codes = self.categories(position)
        try:
            return as_numbers(names)[codes]
        except ValueError as error:
            raise self._unlike_the_source(position, "numbers", error) from error

    def dates(self, position: int) -> np.ndarray:
        if (values := self.values(position)).dtype.kind == "M":
            return values.astype("M8[s]")
        names, codes = self.categories(position)
        try:
            return as_dates(names)[codes]
        except ValueError as error:
            raise self._unlike_the_source(position, "dates", error) from error

    def _unlike_the_source(self, position: int, kind: str, error: Exception) -> ValueError:
        name = self.names[position]
        return ValueError(f"Column {name!r} holds {kind} in the source, but {error}.")

    def _not_single(self, position: int) -> ValueError:
        return ValueError(
            f"Column {self.names[position]!r} holds several values in a cell. Give each a column "
            "of its own, or drop it."
        )


def category_name(value: Any) -> str:
    """Give one name to 1, 1.0 and "1", as a column's type often changes from file to file."""
    if isinstance(value, str):
        return value.strip()
    text = str(value)
    return GAP if text in ("None", "nan", "<NA>", "NaT") else text.removesuffix(".0")


def as_numbers(names: list[str]) -> np.ndarray:
    words = {GAP: "nan", "True": "1", "False": "0"}
    return np.array([float(words.get(name, name)) for name in names])


def as_dates(names: list[str]) -> np.ndarray:
    """Read ISO dates. A time zone is left off, which keeps the local time."""
    texts = []
    for name in names:
        if not (match := _ISO_DATE.match(name)) and name != GAP:
            raise ValueError(f"{name!r} is no date such as '2020-12-31'")
        texts.append(match[0] if match else "NaT")
    return np.array(texts, "M8[s]")
