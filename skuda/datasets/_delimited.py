"""Find where a text table starts and how it is punctuated, and hand its rows to pyarrow."""

import csv
import re
from collections.abc import Iterator, Sequence
from io import BytesIO, TextIOWrapper
from itertools import chain, dropwhile, islice, takewhile
from typing import Any

import numpy as np

from skuda.datasets._contents import MISSING, abridged, is_number, role_of
from skuda.datasets._request import Request
from skuda.datasets._table import Table, exact_columns, gather

Lines = Iterator[tuple[int, str]]

_BLOCK_CHARACTERS = 2**22
_FIXES = "Correct that line, or pass ignore=, delimiter=, decimal= or, if it is text, keep=."
_NO_ROW = re.compile(r'[\s,;|"]*$|#+( |$)')
_ATTRIBUTE = re.compile(r"""(?im)^@attribute\s+(['"]?)(.+?)\1[\s{]""")
_ARFF_CELL = re.compile(  # quoted in either way or bare, or else the comment that ends a row
    r"""(['"])((?:\\.|(?!\1)[^\\])*)\1|([^\s,%][^\t,%]*)|%.*|(?<=,)[ ]*(?=,|$)"""
)
_HEAD_CELLS = 20_000  # which show the columns that hold text
# Leaves out 1,234, where the comma could separate thousands.
_DECIMAL_COMMA = re.compile(r"(?!-?[1-9]\d{0,2},\d{3}$)-?\d+,\d+([eE][-+]?\d+)?")


def read_text(request: Request) -> Table:
    with TextIOWrapper(request.open(request.features), request.encoding or "utf-8-sig") as text:
        return (_read_arff if request.format == "arff" else _read_csv)(enumerate(text, 1), request)


def _read_arff(lines: Lines, request: Request) -> Table:
    lines = ((n, line.strip()) for n, line in lines if line.strip()[:1] not in "%")
    head = "\n".join(line for _, line in takewhile(lambda x: x[1].lower()[:5] != "@data", lines))
    if (first := next(lines, (0, "")))[1].startswith("{"):
        raise ValueError("it is sparse ARFF. Save it as dense ARFF, or as svmlight.")
    rows = ((n, _as_csv(line)) for n, line in chain([first], lines) if line)
    return _parse(rows, [name for _, name in _ATTRIBUTE.findall(head)], ",", ".", request)


def _as_csv(line: str) -> str:
    if not any(mark in line for mark in "'\"%\t"):
        return line
    cells = (
        m[3] or re.sub(r"\\(.)", r"\1", m[2] or "")
        for m in _ARFF_CELL.finditer(line)
        if m[0][:1] != "%"
    )
    quoted = (cell.strip().replace('"', '""') for cell in cells)
    return ",".join(f'"{cell}"' if _is_text(cell) else cell for cell in quoted)


def _read_csv(lines: Lines, request: Request) -> Table:
    comment, first = "", (0, "")
    while _NO_ROW.match(first[1]) and (line := next(lines, None)):
        comment, first = first[1].lstrip("# ") if first[1][:1] == "#" else comment, line
    lines = (line for line in chain([first], lines) if not _NO_ROW.match(line[1]))
    if not (head := list(islice(lines, 10))):
        raise ValueError("it is empty.")
    delimiter = request.delimiter or _choose_delimiter([line for _, line in head[-2:]])
    rows = [_split(line, delimiter) for _, line in head]
    decimal = request.decimal or ("," if any(map(_DECIMAL_COMMA.fullmatch, chain(*rows))) else ".")
    if len(rows[-1]) > 1:  # A title has one cell.
        rows = list(dropwhile(lambda r: not any(r[1:]) and _is_text(r[0]), rows)) or rows
    head, names = head[-len(rows) :], _split(comment, delimiter)  # np.savetxt's header is a comment
    if request.header is False or not 1 < len(names) == len(rows[0]):
        names = []
    by_name = isinstance(request.labels, str) and request.labels in rows[0]
    if request.header is None and not names and by_name:
        request.header = True
    if (request.header and not names) or (request.header is None and _has_header(*rows[:2])):
        names = [name.lstrip("# ") for name in _split(head.pop(0)[1], delimiter)]
        if {len(row) for row in rows[1:]} == {len(names) + 1} and all(row[-1] for row in rows[1:]):
            names.insert(0, "")  # R gives the column of row names no name
    return _parse(chain(head, lines), names, delimiter, decimal, request)


def _parse(lines: Lines, names: list[str], delimiter: str, decimal: str, request: Request) -> Table:
    from pyarrow import csv as arrow

    if (first := next(lines, None)) is None:
        raise ValueError("it has no rows.")
    width, line_numbers = len(names or _split(first[1], delimiter)), list[int]()
    head = [first, *islice(lines, _HEAD_CELLS // width)]
    rows = [row for _, line in head if len(row := _split(line, delimiter)) == width]
    is_text = [any(_is_text(row[column]) for row in rows) for column in range(width)]
    exact = exact_columns(names, is_text, request)
    types = {str(c): "string" if c in exact else "float32" for c in range(len(is_text))}
    gaps = [pad + cell for cell in MISSING for pad in ("", " ")]
    options = (
        arrow.ReadOptions(use_threads=False, block_size=2**30, column_names=list(types)),
        arrow.ParseOptions(delimiter=delimiter, newlines_in_values=True),
        arrow.ConvertOptions(column_types=types, null_values=gaps, decimal_point=decimal),
    )

    def batches(rest: Lines) -> Iterator[Any]:
        while block := list(islice(rest, _BLOCK_CHARACTERS // (len(first[1]) + 200) + 1)):
            line_numbers.extend(at := [number for number, _ in block])
            content = "".join(_tidied(line, delimiter) for _, line in block).encode()
            try:
                yield from arrow.read_csv(BytesIO(content), *options).to_batches()
            except ValueError as error:
                cause = re.sub(r"Row #(\d+)", lambda m: f"line {at[int(m[1]) - 1]}", str(error))
                raise ValueError(f"{cause}. {_FIXES}") from error

    table = gather(names, batches(chain(head, lines)), exact, decimal)
    return table._replace(line_numbers=np.array(line_numbers))


def _tidied(line: str, delimiter: str) -> str:
    if delimiter == " ":
        line = " ".join(line.split()) if "  " in line or "\t" in line else line.strip()
    return line if line.endswith("\n") else line + "\n"


def _split(line: str, delimiter: str) -> list[str]:
    return [c.strip() for c in next(csv.reader([_tidied(line, delimiter)], delimiter=delimiter))]


def _is_text(cell: str) -> bool:
    return not (cell in MISSING or is_number(cell.replace(",", ".")))


def _choose_delimiter(lines: list[str]) -> str:
    # Commas and spaces also occur inside values, so they come last.
    line = re.sub(r'"[^"]*"', "0", max(lines, key=len))[:2000]
    spaced = any(map(is_number, line.split()))  # Spaces alone may be part of a class name.
    return next((mark for mark in "\t;|," if mark in line), " " if spaced else ",")


def _has_header(first: list[str], second: Sequence[str] = ()) -> bool:
    numbers = [cell for cell in first if cell and not _is_text(cell)]
    named = any(_is_text(a) and b and not _is_text(b) for a, b in zip(first, second, strict=False))
    if not numbers:
        return named or any(map(role_of, first))
    # pandas names columns 0, 1, 2, ... by default.
    counts_up = any(numbers == [str(n + start) for n in range(len(numbers))] for start in (0, 1))
    fractions_below = any(re.search(r"\d[.,]\d|^\.\d", cell) for cell in second)
    if counts_up and (named or not first[0] or (len(numbers) > 1 and fractions_below)):
        return True
    if named or (counts_up and len(numbers) > 2):
        raise ValueError(f"{abridged(first)} could be names or data. Pass header=True or False.")
    return False
