"""Decide what each column of a raw table is, and fit its encoding."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.model_selection import KFold
from sklearn.preprocessing import TargetEncoder
from sklearn.utils.validation import check_array

from skuda import _constants as c
from skuda._features.arrays import Matrix
from skuda._features.encoding import CYCLES, Category, Encoded, Encoding, phases, read_numbers
from skuda._features.frames import GAP, Columns, as_dates, as_numbers, has_only_numbers, is_frame
from skuda._features.samples import Labelled
from skuda._features.views import beyond_chance, class_moments, class_signal

_IDENTIFIER = re.compile(r"(?i:(^|[\W_])(id|idx|index|key|uuid|no|unnamed)([\W_\d]|$))|[a-z]I[Dd]$")
_OTHER_DATE = re.compile(r"\d{4}/\d\d?/\d\d?\b|\d\d?[-/. ](\d\d?|[A-Z][a-z]+)[-/. ]\d{4}\b")
NAMES_THE_DOMAIN = "it only tells the target from the source"
FREE_TEXT = "free text"


def encode_source(Xs: Any, source: Labelled, Xt: Any = None) -> Encoded:
    """Encode a frame. A target shows which columns would only name the domain."""
    columns, target = Columns(Xs), None if Xt is None else Columns(Xt)
    if target is not None and (target.names != columns.names or not target.n_rows):
        target = None  # it is refused later, in words that name the cause
    numbers, cycles, left_out, held_out = [], [], {}, {}
    categories: list[Category] = []
    for position in range(len(columns.names)):
        kind = _kind_of(columns, position)
        if kind == "number":
            if reason := _unfit_number(columns, target, position):
                left_out[position] = reason
            else:
                numbers.append(position)
        elif kind == "date":
            found = _telling_cycles(columns, target, position, source)
            cycles += [(position, cycle) for cycle in found]
            if not found:
                left_out[position] = "a date, whose season, weekday and hour tell nothing"
        elif kind == "category":
            category, rates = _fit_category(columns, position, source)
            if target is not None and np.mean(category.codes(target)[0] < 0) > c.NEARLY_ALL:
                left_out[position] = NAMES_THE_DOMAIN
                continue
            if rates is not None:
                held_out[len(categories)] = rates
            categories.append(category)
        else:
            left_out[position] = kind

    positions = np.array(numbers, int)
    encoding = replace(
        fit_gaps(read_numbers(columns, positions, cycles), source),
        names=np.array(columns.names, object),
        numbers=positions,
        cycles=tuple(cycles),
        categories=tuple(categories),
        left_out=left_out,
    )
    encoded = encoding(Xs)
    encoded.held_out = held_out
    return encoded


def fit_gaps(X: Matrix, source: Labelled) -> Encoding:
    """Fit the encoding of a matrix of numbers."""
    rows = source.rows[:: 1 + len(source.rows) * X.shape[1] // c.SOURCE_VALUES]
    empty = np.zeros(X.shape[1], np.float32)
    values = Encoding(empty, empty, np.empty(0, int))(X)._numbers(rows)
    gaps = np.isnan(values)
    values = np.sort(values, axis=0)  # gaps go last
    medians = np.nan_to_num(values[(~gaps).sum(axis=0) // 2, np.arange(len(empty))])
    counts = gaps.sum(axis=0)
    flagged = np.flatnonzero(np.minimum(counts, len(rows) - counts) >= c.ROWS_PER_CLASS)
    return Encoding(medians, counts / len(rows), flagged)


def may_hide_identifiers(Xs: Matrix, Xt: Any) -> bool:
    """Tell cheaply whether a frame of numbers has a column that `encode_source` might leave out."""
    if not isinstance(Xs, np.ndarray):  # a sparse frame
        return False
    head = Xs[: c.BULK_ROWS]
    whole = np.flatnonzero((head == np.floor(head)).all(axis=0))
    if (np.diff(np.sort(head[:, whole], axis=0), axis=0) != 0).all(axis=0).any():
        return True
    if not (len(whole) and is_frame(Xt) and has_only_numbers(Xt) and Xt.shape[1] == Xs.shape[1]):
        return False
    later = check_array(_some(Xt), ensure_all_finite=False, ensure_min_samples=0)
    return len(later) > 0 and bool(_runs_on(_some(Xs)[:, whole], later[:, whole]).any())


def refuse_unusable(encoding: Encoding) -> None:
    assert encoding.names is not None
    reasons = {encoding.names[position]: reason for position, reason in encoding.left_out.items()}
    if texts := [name for name, reason in reasons.items() if reason == FREE_TEXT]:
        raise ValueError(
            f"Column {texts[0]!r} of Xs holds free text. Drop it, or put "
            f"make_column_transformer((TfidfVectorizer(), {texts[0]!r}), ...) before the "
            "estimator in a pipeline."
        )
    if not len(encoding.origins):
        raise ValueError(f"No column of Xs is of use: {dict(list(reasons.items())[:5])}.")


def _some(values: Any) -> Any:
    return values[:: 1 + len(values) // c.TARGET_ROWS]


def _kind_of(columns: Columns, position: int) -> str:
    """Return "number", "date", "category", or the reason to leave the column out."""
    is_declared, kind = columns.is_categorical(position), columns.values(position).dtype.kind
    if not is_declared and kind in "biufmM":
        return "date" if kind == "M" else "number"
    names, codes = columns.categories(position, 1 + columns.n_rows // c.SOURCE_ROWS[1])
    if not (filled := [name for name in names if name != GAP]):
        return "empty"
    if not is_declared and not any(re.match(r"0\d", name) for name in filled):  # such as 02134
        with suppress(ValueError):
            as_numbers(filled)
            return "number"
    with suppress(ValueError):
        as_dates(filled)
        return "date"
    if all(map(_OTHER_DATE.match, filled)):
        return "a date in another form than 2020-12-31"
    counts = np.bincount(codes)[[name != GAP for name in names]]
    alone = np.sum(counts == 1) / counts.sum()
    if alone > 1 / 2 and np.mean([name.count(" ") + 1 for name in filled]) >= c.FREE_TEXT_WORDS:
        return FREE_TEXT
    return "an identifier" if alone > c.NEARLY_ALL else "category"


def _unfit_number(columns: Columns, target: Columns | None, position: int) -> str | None:
    """Return any reason to leave a column of numbers out."""
    values = columns.numbers(position).astype(float)
    if not (values := values[~np.isnan(values)]).size:
        return "empty"
    is_whole = len(values) >= c.ROWS_PER_CLASS and (_some(values) % 1 == 0).all()
    if is_whole and len(np.unique(values)) == len(values):
        # Measurements that lie so close together would repeat a value.
        repeats = len(values) ** 2 / (4 * np.ptp(np.quantile(values, [0.25, 0.75])))
        if repeats > c.EXPECTED_REPEATS or _IDENTIFIER.search(str(columns.names[position])):
            return "an identifier"
    if target is None:
        return None
    later = _some(target.numbers(position)).astype(float)
    if is_whole and _runs_on(_some(values)[:, None], later[:, None]):
        return NAMES_THE_DOMAIN
    return None


def _runs_on(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Mark the columns that go on from where the source's end, as years and counters do."""
    low, high = np.fmin.reduce(source).astype(float), np.fmax.reduce(source).astype(float)
    first, last = np.fmin.reduce(target), np.fmax.reduce(target)
    is_near = np.maximum(last, high) < 1.5 * np.minimum(first, low)  # unlike another unit
    return (
        ((first >= high) & (last > high) | (last <= low) & (first < low)) & is_near & (low < high)
    )


def _telling_cycles(
    columns: Columns, target: Columns | None, position: int, source: Labelled
) -> list[str]:
    """A date itself runs on, so only cycles that repeat in the data and tell the classes count."""
    dates = columns.dates(position)
    spans = [_span(dates) / 2, *([] if target is None else [_span(target.dates(position))])]
    found = []
    for cycle, seconds in CYCLES.items():
        if min(spans) > c.NEARLY_ALL * seconds:
            values = np.nan_to_num(np.transpose(phases(dates[source.rows], cycle)))
            means, variances = class_moments(values, source)
            signal = class_signal(means, source.prior @ variances, source.prior)
            if np.ptp(values, axis=0).max() > 1e-3 and beyond_chance(signal / 2, source).any():
                found.append(cycle)
    return found


def _span(dates: np.ndarray) -> float:
    dates = dates[~np.isnat(dates)]
    return float(np.ptp(dates) / np.timedelta64(1, "s")) if len(dates) else 0.0


def _fit_category(
    columns: Columns, position: int, source: Labelled
) -> tuple[Category, np.ndarray | None]:
    """Return its encoding and, if that is by the classes' rates, the source's own out of fold."""
    names, codes = columns.categories(position)
    values, merged = np.unique(np.array(names, object), return_inverse=True)
    codes = merged[codes]
    counts = np.bincount(codes[source.rows], minlength=len(values))
    # A value seen once says nothing, and a saved model should not hold it.
    kept = np.argsort(-counts, kind="stable")[: max(np.sum(counts > 1), 1)]
    by_rates = len(kept) > c.CATEGORIES and source.n_classes <= c.CATEGORIES
    kept = kept[: c.RATED_CATEGORIES if by_rates else c.CATEGORIES]
    shares = (counts[kept] / counts.sum()).astype(np.float32)
    unknown = float(1 - counts[kept].sum() / counts.sum())
    category = Category(position, values[kept].astype(str), None, shares, unknown)
    if not by_rates:
        return category, None
    encoder = TargetEncoder(cv=KFold(shuffle=True, random_state=c.INFERENCE_STATE))
    held_out = encoder.fit_transform(codes[source.rows, None], source.codes)
    own = np.zeros((len(codes), held_out.shape[1]), np.float32)
    own[source.rows] = held_out
    rates, mean = encoder.transform(kept[:, None]), np.atleast_1d(encoder.target_mean_)
    return replace(category, rates=rates.astype(np.float32), mean=mean.astype(np.float32)), own
