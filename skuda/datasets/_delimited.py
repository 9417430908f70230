"""Parse delimited text into numbers and text, without deciding what the columns mean."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, dropwhile, islice
from typing import IO

import numpy as np

from skuda.datasets._contents import abridged, role_of

_HEAD_LINES = 10
_SNIFFED_CHARACTERS = 2000
_BLANK = re.compile(r'[\s,;|"]*')
_COMMA_IN_NUMBER = re.compile(r"(?<=\d),(?=\d)")
# Leaves out 1,234, where the comma could separate thousands.
_DECIMAL_COMMA = re.compile(r"(?!-?[1-9]\d{0,2},\d{3}$)-?\d+,\d+([eE][-+]?\d+)?")


class Table:
    """The names and first row of a delimited file, and after `read` its values."""

    def __init__(
        self,
        file: IO[str],
        header: bool | None = None,
        delimiter: str | None = None,
        decimal: str | None = None,
    ) -> None:
        lines = ((n, line) for n, line in enumerate(file, 1) if not _BLANK.fullmatch(line))
        head = list(islice(lines, _HEAD_LINES))
        if not head:
            raise ValueError("it is empty.")
        self._delimiter = delimiter or _sniff_delimiter([line for _, line in head])
        rows = [self._split(line) for _, line in head]
        self._decimal_comma = decimal == "," or (
            decimal is None and any(map(_DECIMAL_COMMA.fullmatch, chain(*rows)))
        )
        if self._decimal_comma and self._delimiter == ",":
            raise ValueError("it separates both columns and decimals by commas; change one.")
        rows = [self._split(self._with_points(line)) for _, line in head]
        if len(rows[-1]) > 1:
            rows = list(dropwhile(_is_title, rows)) or rows
        head = head[-len(rows) :]
        if header is None:
            header = _has_header(rows[0], rows[min(1, len(rows) - 1)], head[0][0])
        if header and len(rows) == 1:
            raise ValueError("it has a header and no rows.")
        self.width = len(rows[0])
        self.names = [name.lstrip("# ") for name in rows[0]] if header else []
        self.first_row = rows[header]
        self._line_number, self._line = head[header]
        self._lines = chain(head[header:], lines)
        self._check_width(self.first_row)

    def read(self, text_columns: Iterable[int]) -> None:
        """Fill `numbers` (with zeros in the text columns), `text` and `line_numbers`."""
        text: dict[int, list[str]] = {column: [] for column in text_columns}
        line_numbers = []

        def keep_text(cells: list[str], cell: str) -> float:
            cells.append(cell.strip())
            return 0.0

        def tracked_lines() -> Iterator[str]:
            for number, line in self._lines:
                self._line_number, self._line = number, line
                line_numbers.append(number)
                yield self._with_points(line)

        try:
            self.numbers = self._parse(
                tracked_lines(),
                np.float32,
                {column: partial(keep_text, cells) for column, cells in text.items()},
            )
        except ValueError as error:
            if not isinstance(error, UnicodeError):
                self._explain_current_line(text)
            raise
        self.text = {column: np.array(cells) for column, cells in text.items()}
        self.line_numbers = np.array(line_numbers)

    def describe(self, column: int) -> str:
        return f"column {self.names[column]!r}" if self.names else f"column {column}"

    def not_a_number(self, line_number: int, column: int, cell: str) -> str:
        fault = f"line {line_number} has {cell!r} in {self.describe(column)}, not a number."
        if is_number(cell.replace(",", ".")):
            return f"{fault} If the comma is a decimal mark, pass decimal=','."
        return (
            f"{fault} Correct it or, if the column is no feature, pass labels={column}, "
            f"domain_column={column} or ignore=[{column}]."
        )

    def _parse(self, lines: Iterable[str], dtype: type, converters: dict | None) -> np.ndarray:
        return np.loadtxt(
            lines,
            dtype,
            comments=None,
            delimiter=None if self._delimiter == " " else self._delimiter,
            converters=converters,
            ndmin=2,
            encoding="utf-8",
            quotechar='"',
        )

    def _split(self, line: str) -> list[str]:
        return [cell.strip() for cell in self._parse([line], object, None)[0]]

    def _with_points(self, line: str) -> str:
        return _COMMA_IN_NUMBER.sub(".", line) if self._decimal_comma else line

    def _check_width(self, cells: list[str]) -> None:
        if len(cells) != self.width:
            raise ValueError(
                f"line {self._line_number} has {len(cells)} values where the lines above have "
                f"{self.width}. The file is ragged or cut off, or needs delimiter=."
            )

    def _explain_current_line(self, text_columns: Iterable[int]) -> None:
        cells = self._split(self._with_points(self._line))
        self._check_width(cells)
        for column, cell in enumerate(cells):
            if column not in text_columns and not is_number(cell):
                raise ValueError(self.not_a_number(self._line_number, column, cell))


def is_number(cell: str) -> bool:
    with suppress(ValueError):
        float(cell)
        return "_" not in cell  # Python reads 0_1 as a number; NumPy does not.
    return False


def _sniff_delimiter(lines: list[str]) -> str:
    sniffer = csv.Sniffer()
    # Commas and spaces also occur inside values, so they come last.
    sniffer.preferred = ["\t", ";", "|", ",", " "]
    line = max(lines[-2:], key=len)
    # Spaces alone may be part of a class name.
    candidates = "\t;|, " if any(map(is_number, line.split())) else "\t;|,"
    with suppress(csv.Error):  # one column
        return sniffer.sniff(line[:_SNIFFED_CHARACTERS].replace('"', ""), candidates).delimiter
    return ","


def _is_title(cells: list[str]) -> bool:
    return not any(cells[1:]) and not is_number(cells[0])


def _has_header(first: list[str], second: list[str], line_number: int) -> bool:
    numbers = [cell for cell in first if is_number(cell)]
    text_over_number = any(
        is_number(below) and not is_number(cell) for cell, below in zip(first, second, strict=False)
    )
    if not numbers:
        return text_over_number or any(map(role_of, first))
    # pandas names columns 0, 1, 2, ... by default.
    counts_up = any(numbers == [str(n + start) for n in range(len(numbers))] for start in (0, 1))
    fractions_below = any(is_number(cell) and not cell.isdigit() for cell in second)
    if counts_up and (text_over_number or (len(numbers) > 1 and fractions_below)):
        return True
    if text_over_number or (counts_up and len(numbers) > 2):
        raise ValueError(
            f"line {line_number} ({abridged(first)}) could be column names or data. "
            "Pass header=True or header=False."
        )
    return False
