"""Turn a table with gaps, categories and dates into numbers, by plain arrays alone."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from skuda._features.arrays import Matrix, dense, is_tensor, to_host
from skuda._features.frames import GAP, Columns

DAY = 86_400
CYCLES = {"time of year": 365.2425 * DAY, "day of the week": 7 * DAY, "time of day": DAY}
SHOWN_VALUES = 3


@dataclass(frozen=True)
class Category:
    position: int  # among the input's columns
    values: np.ndarray  # the names of those that the source has more than once
    # What stands for each value, one-hot where None; for any other value, the source's mean of it.
    rates: np.ndarray | None
    mean: np.ndarray
    unknown: float = 0  # the share of the source's rows that have no such value

    def codes(self, columns: Columns) -> tuple[np.ndarray, list[str]]:
        """Return each row's value or -1, and the commonest names of the rows with -1."""
        names, codes = columns.categories(self.position)
        known = {value: code for code, value in enumerate(self.values.tolist())}
        found = np.array([known.get(name, -1) for name in names])
        counts = np.bincount(codes) * (found < 0)
        commonest = np.argsort(-counts, kind="stable")[:SHOWN_VALUES]
        return found[codes], [names[n] for n in commonest if counts[n]]

    def __call__(self, codes: np.ndarray) -> np.ndarray:
        rates = np.eye(len(self.mean), dtype=np.float32) if self.rates is None else self.rates
        return np.where(codes[:, None] < 0, self.mean, rates[codes])


@dataclass(frozen=True)
class Encoding:
    """Its output is the numbers, the dates' phases, flags for the gaps, and the categories."""

    medians: np.ndarray  # of the numbers and the phases, which fill their gaps
    gap_shares: np.ndarray  # in the source
    flagged: np.ndarray  # those of them that get a flag
    names: np.ndarray | None = None  # of the input's columns
    numbers: np.ndarray | None = None  # the positions of the numbers; None if all are
    cycles: tuple[tuple[int, str], ...] = ()  # a date's position, and a key of `CYCLES`
    categories: tuple[Category, ...] = ()
    left_out: dict[int, str] = field(default_factory=dict)  # with the reason

    def __call__(self, X: Any) -> Encoded:
        """Take a matrix of numbers if `numbers` is None, and else a frame."""
        if self.numbers is None:
            return Encoded(self, X)
        columns = Columns(X)
        table = read_numbers(columns, self.numbers, self.cycles)
        codes, strangers = np.empty((columns.n_rows, len(self.categories)), np.int32), []
        for number, category in enumerate(self.categories):
            codes[:, number], names = category.codes(columns)
            strangers.append(names)
        return Encoded(self, table, codes, strangers)

    @property
    def origins(self) -> np.ndarray:
        """Return the input column of each output."""
        own = np.arange(len(self.medians)) if self.numbers is None else self.numbers
        own = np.r_[own, np.repeat([position for position, _ in self.cycles], 2)]
        parts = [np.full(len(category.mean), category.position) for category in self.categories]
        return np.concatenate([own, own[self.flagged], *parts]).astype(int)

    def describe(self) -> dict[int, str]:
        """Say what is done with each input column."""
        origins = self.origins
        said = dict.fromkeys(origins.tolist(), "number")
        for position in dict(self.cycles):
            said[position] = f"date: {', '.join(c for p, c in self.cycles if p == position)}"
        for position in set(origins[self.flagged].tolist()):
            said[position] += ", with a flag for gaps"
        for category in self.categories:
            way = "one-hot" if category.rates is None else "by their classes' rates"
            said[category.position] = f"category: {len(category.values):,} values, {way}"
        said |= {position: f"left out: {reason}" for position, reason in self.left_out.items()}
        return dict(sorted(said.items()))


class Encoded:
    """A matrix whose rows are filled and expanded as they are read, so that it stays small."""

    def __init__(
        self, encoding: Encoding, numbers: Matrix, codes: Any = None, strangers: Any = ()
    ) -> None:
        self.encoding, self.numbers, self.codes, self.strangers = (
            encoding,
            numbers,
            codes,
            strangers,
        )
        self.shape = numbers.shape[0], len(encoding.origins)
        self.held_out: dict[int, np.ndarray] = {}  # by category, a source's rates out of fold

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        values, encoding = self._numbers(rows), self.encoding
        gaps = np.isnan(values)
        parts = [np.where(gaps, encoding.medians, values), gaps[:, encoding.flagged]]
        for number, category in enumerate(encoding.categories):
            own = self.held_out.get(number)
            parts.append(category(self.codes[rows, number]) if own is None else own[rows])
        return np.hstack(parts, dtype=np.float32)

    def own_fills(self, rows: np.ndarray) -> Self:
        """Return the matrix with these rows' medians in its gaps, in place of the source's."""
        values = np.sort(self._numbers(rows), axis=0)
        medians = np.take_along_axis(values, np.isfinite(values).sum(0, keepdims=True) // 2, 0)[0]
        medians = np.where(np.isnan(medians), self.encoding.medians, medians)
        return type(self)(replace(self.encoding, medians=medians), self.numbers, self.codes)

    def _numbers(self, rows: slice | np.ndarray) -> np.ndarray:
        block = self.numbers[rows]
        with np.errstate(over="ignore"):  # what overflows is refused later, as infinite
            return np.asarray(to_host(block.float()) if is_tensor(block) else dense(block), "f4")

    def unfamiliar(self, rows: np.ndarray, chance: float) -> tuple[np.ndarray, dict[int, str]]:
        """Find the gaps and the values that these rows have more often than the source had.

        Return a mask of the outputs that only stand in for them, and words for each input column.
        `chance` is the variance of a difference of the domains' means, if a row's is one.
        """
        encoding, marks = self.encoding, np.isnan(self._numbers(rows))
        usual = np.r_[encoding.gap_shares, [category.unknown for category in encoding.categories]]
        origins = encoding.origins
        owners = [*origins[: len(marks.T)], *(each.position for each in encoding.categories)]
        if encoding.categories:
            marks = np.c_[marks, self.codes[rows] < 0]
        shares = marks.mean(axis=0)
        grown = shares - usual > 0.02 + 2 * np.sqrt(chance * (shares + usual) * 2)
        cells, said = np.zeros((len(rows), len(origins)), bool), {}
        for column in np.flatnonzero(grown | (usual == 0) & (shares > 0)).tolist():
            cells[:, origins == owners[column]] |= marks[:, [column]]
            names = [GAP] if (n := column - len(encoding.medians)) < 0 else self.strangers[n]
            said[int(owners[column])] = _in_words(
                names, float(shares[column]), float(usual[column])
            )
        return cells, said


def _in_words(names: list[str], share: float, usual: float) -> str:
    values = ", ".join(repr(name[:40]) for name in names if name != GAP)
    faults = ["is empty"] * (GAP in names) + [f"has new values such as {values}"] * bool(values)
    part = f"{share:.0%}" if share >= 0.01 else "under 1%"
    before = f", against {usual:.0%} in the source" * (usual >= 0.005)
    return f"{' or '.join(faults)} in {part} of the rows{before}"


def read_numbers(columns: Columns, numbers: np.ndarray, cycles: Any) -> np.ndarray:
    """Return the numbers, and a cosine and a sine for each cycle, with NaN for gaps."""
    parts = [columns.numbers(position) for position in numbers.tolist()]
    for position, cycle in cycles:
        parts += phases(columns.dates(position), cycle)
    table = np.empty((len(parts), columns.n_rows), np.float32)
    with np.errstate(over="ignore"):
        for row, part in zip(table, parts, strict=True):
            row[:] = part
    return table.T


def phases(dates: np.ndarray, cycle: str) -> list[np.ndarray]:
    seconds = (dates - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    angles = 2 * np.pi * seconds / CYCLES[cycle]
    return [np.cos(angles), np.sin(angles)]
