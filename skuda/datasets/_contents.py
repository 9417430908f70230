"""What every reader returns, and the names by which it knows the parts."""

import re
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

MISSING = ("", "?", "nan", "NaN", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "<NA>")
is_number = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.I).fullmatch

is_code = re.compile(r"0\d+").fullmatch  # such as 007, whose zeros a number would lose

_USUAL_NAMES = {
    "features": r"x|fts|feas?|feats?|features?|embeddings?|data",
    "labels": r"y(true)?|gnd|(class|true)?(label|target|class|category)(e?s)?(ids?|idx|names?)?",
    "domain_column": r"(sample)?domain(s|ids?|idx|names?|labels?)?",
    "index": r"unnamed\d+|index(level\d+)?|idx|(row|sample|image|img|file)?(id|name|path)s?|files?",
}


class Contents(NamedTuple):
    X: Any
    labels: Any = None
    domains: Any = None
    line_numbers: Any = None
    names: Any = ()  # of the columns of X
    text: Any = ()  # pairs of a column of X and the text that belongs in it


def role_of(name: str) -> str | None:
    plain = re.sub(r"[\W_]", "", name.lower())
    return next((role for role, usual in _USUAL_NAMES.items() if re.fullmatch(usual, plain)), None)


def find_name(names: Collection[str], role: str, wanted: Any) -> str | None:
    """Find the name that the argument `role` asks for, or with "auto" the usual one."""
    if wanted not in ("auto", None, *names):
        raise ValueError(f"{role}={wanted!r} is not among its names: {abridged(names)}.")
    found = [name for name in names if role_of(name) == role] if wanted == "auto" else [wanted]
    if len(found) > 1:
        raise ValueError(f"it has {abridged(found)}. Choose one, as in {role}={found[0]!r}.")
    return found[0] if found else None


def abridged(values: Iterable[object]) -> str:
    shown = [repr(value) for value in values]
    return ", ".join(shown if len(shown) <= 8 else [*shown[:4], "...", *shown[-3:]]) or "none"
