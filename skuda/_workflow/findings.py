"""What `report` found, as text, as a notebook's table and as plain values."""

import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from html import escape
from typing import Any

import numpy as np

SHOWN_CLASSES = 12
LISTED_NAMES = 5
WIDTH = 88
EXPLANATIONS = {
    "none": "Neither the features nor the classes' shares show a change beyond doubt.",
    "label shift": "The classes' shares changed, or rows were selected in a way that looks so.",
    "selection": "These rows look selected: they are like a part of the source.",
    "broken columns": "Some columns changed, and the others did not.",
    "conditional shift": "The features have moved, and taken the classes with them.",
}


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """:func:`skuda.report` describes the attributes."""

    n_rows: int
    n_labels: int
    confidence: float
    audited: bool
    explanation: str
    features_moved: bool
    shares_moved: bool
    classes: np.ndarray
    source_shares: np.ndarray
    shares: np.ndarray
    shares_interval: np.ndarray
    accuracy: float
    accuracy_interval: tuple[float, ...]
    gain: float
    gain_interval: tuple[float, ...]
    precision: np.ndarray
    precision_interval: np.ndarray
    recall: np.ndarray
    recall_interval: np.ndarray
    moved_columns: dict[Any, float]
    broken_columns: dict[Any, str]
    advice: list[str]

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as values that JSON can hold."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        for name in ("precision", "recall"):
            values[name] = np.where(np.isnan(values[name]), None, values[name])
        return {name: np.asarray(value).tolist() for name, value in values.items()}

    def __repr__(self) -> str:
        table = self._table()
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        rows = [
            "  ".join(
                [name.ljust(widths[0]), *map(str.rjust, cells, widths[1:], strict=True)]
            ).rstrip()
            for name, *cells in table
        ]
        advice = [textwrap.fill(f"- {text}", WIDTH, subsequent_indent="  ") for text in self.advice]
        parts = [textwrap.fill(line, WIDTH) for line in self._summary()], rows, advice
        return "\n\n".join("\n".join(lines) for lines in parts if lines)

    def _repr_html_(self) -> str:
        head, *body = self._table()
        rows = "".join(f"<tr>{tagged('td', cells)}</tr>" for cells in body)
        return (
            # The classes keep MathJax from reading $name$ as mathematics.
            f'<div class="tex2jax_ignore mathjax_ignore">{tagged("p", self._summary())}'
            f"<table><thead><tr>{tagged('th', head)}</tr></thead><tbody>{rows}</tbody></table>"
            f"<ul>{tagged('li', self.advice)}</ul></div>"
        )

    def _summary(self) -> list[str]:
        (low, high), (least, most) = self.accuracy_interval, self.gain_interval
        level = f"{100 * self.confidence:g}%"
        basis = f"The ranges rest on the model, and aim to hold the truth {level} of the time."
        if self.audited:
            basis = f"The ranges rest on a random sample, and hold about {level} of the time."
        return [
            f"{self.n_rows:,} rows, {self.n_labels or 'none'} labelled. {basis}",
            " ".join(self.changes()),
            f"Accuracy: about {self.accuracy:.0%} ({low:.0%} to {high:.0%}).",
            f"Gain over not adapting: about {100 * self.gain:+z.0f} points "
            f"({100 * least:+z.0f} to {100 * most:+z.0f}).",
        ]

    def changes(self) -> list[str]:
        broken = list(self.broken_columns.items())
        said = [EXPLANATIONS[self.explanation]]
        said += [f"Column {one_line(name)} {fault}." for name, fault in broken[:LISTED_NAMES]]
        if len(broken) > LISTED_NAMES:
            said.append(f"broken_columns names {len(broken) - LISTED_NAMES} more.")
        if moved := [name for name in self.moved_columns if name not in self.broken_columns]:
            said.append(f"Column{'s' * (len(moved) > 1)} {listed(moved, 'and')} moved most.")
        if self.shares_moved and self.explanation != "label shift":
            said.append("The classes' shares changed too.")
        return said

    def _table(self) -> list[list[str]]:
        def cell(value: float, ends: np.ndarray) -> str:
            digits = int(ends[1] < 0.1)
            return (
                "-"
                if np.isnan(value)
                else "{1:.{0}%} ({2:.{0}%} to {3:.{0}%})".format(digits, value, *ends)
            )

        changes = abs(self.shares - self.source_shares)
        shown = np.sort(np.argsort(-changes, kind="stable")[:SHOWN_CLASSES])
        table = [["class", "source", "batch", "precision", "recall"]]
        for n in shown:
            cells = [
                cell(getattr(self, name)[n], getattr(self, f"{name}_interval")[n])
                for name in ("shares", "precision", "recall")
            ]
            table.append([one_line(self.classes[n]), f"{self.source_shares[n]:.1%}", *cells])
        if hidden := len(self.classes) - len(shown):
            table.append([f"{hidden} that changed less", "", "", "", ""])
        return table


def as_fields(
    estimates: Mapping[str, tuple[np.ndarray, np.ndarray]], outputs: np.ndarray
) -> dict[str, Any]:
    """Name values and intervals as a report does. `outputs` is each class's place, or -1."""
    found: dict[str, Any] = {}
    for name, (value, ends) in estimates.items():
        ends = np.where(np.isnan(ends), (0, 1), ends).clip(-(name == "gain"), 1)
        if name in ("accuracy", "gain"):
            found |= {name: value.item(), f"{name}_interval": tuple(ends[0].tolist())}
        else:  # a class that the model cannot give has no share, and no precision or recall
            value = np.r_[value, 0 if name == "shares" else np.nan]
            ends = np.vstack([ends, (0, name != "shares")])
            found |= {name: value[outputs], f"{name}_interval": ends[outputs]}
    return found


def tagged(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)


def listed(names: Iterable[Any], last_word: str) -> str:
    texts = [one_line(name) for name in names]
    if len(texts) > LISTED_NAMES:
        texts[LISTED_NAMES - 1 :] = [f"{len(texts) - LISTED_NAMES + 1} others"]
    return f" {last_word} ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def one_line(name: Any) -> str:
    text = str(name)
    return text if text.isprintable() and text.strip() else repr(text)
