"""A monitor's history as one page, without scripts or outside resources."""

from html import escape

import numpy as np

from skuda._workflow.findings import Report, listed, one_line, tagged
from skuda._workflow.monitor.records import Stream, in_classes
from skuda._workflow.monitor.reports import is_below

SHOWN_CLASSES = 9
SHOWN_BATCHES = 12
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff; max-width: 900px;
  margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }
h2 { margin: 1.6em 0 .2em } h3 { font-size: 1em; margin: .4em 0 0 } small { color: #566 }
.status { padding: .8em 1em; border-left: 6px solid #2a6fb0; background: #eef4fa; font-size: 1.1em }
.status.alarm { border-color: #c0392b; background: #fbeeec }
.classes { display: grid; grid-template-columns: repeat(auto-fill, minmax(260px, 1fr)); gap: 0 1em }
svg { width: 100%; font-size: 12px } svg text { fill: #566 } svg .grid { stroke: #e2e6ea }
svg .band { fill: #2a6fb0; opacity: .18 } svg .line { fill: none; stroke: #2a6fb0; stroke-width: 2 }
svg .level { stroke: #566; stroke-dasharray: 5 4 } svg circle { fill: #2a6fb0; r: 4px }
svg circle.alarm { fill: #c0392b } td.alarm { color: #c0392b; font-weight: 600 }
table { border-collapse: collapse; width: 100%; font-size: .9em; overflow-wrap: normal }
th, td { text-align: left; padding: .3em .6em; border-bottom: 1px solid #e2e6ea }
td { white-space: nowrap } td:last-child { white-space: normal; overflow-wrap: anywhere }
"""


def as_page(stream: Stream, latest: Report, least: float | None) -> str:
    history = stream.history
    numbers = np.arange(stream.n_batches - len(history), stream.n_batches)
    alarms = np.array([is_below(found, least) for found in history])
    accuracy = np.array([(found.accuracy, *found.accuracy_interval) for found in history])
    status = f"The accuracy on batch {numbers[-1]} is about {_range(latest)}."
    if least is not None:
        verdict = "Alarm: it is probably" if alarms[-1] else "No alarm: it is not known to be"
        status += f" {verdict} below the minimum of {100 * least:g}%."
    marks = " The dashed line is the minimum, and red dots are alarms." * (least is not None)
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><title>Model monitor</title>
<meta name="viewport" content="width=device-width, initial-scale=1"><style>{STYLE}</style></head>
<body><h1>Model monitor</h1>
<p class="status{" alarm" * bool(alarms[-1])}">{status}</p>
<h2>What changed</h2><p>{escape(" ".join(latest.changes()))}</p>
<h2>What to do</h2><ul>{tagged("li", latest.advice or ["Nothing calls for action."])}</ul>
<h2>Accuracy by batch</h2><small>The band aims to hold the truth 90% of the time.{marks}</small>
{_chart("Accuracy", numbers, accuracy, least, alarms, (900, 260))}
<h2>Class shares by batch</h2>{_shares(stream, numbers)}
<h2>Latest batches and alarms</h2>{_table(history, numbers, alarms)}
</body></html>
"""


def _shares(stream: Stream, numbers: np.ndarray) -> str:
    parts = (
        in_classes(
            np.vstack([f.shares, f.shares_interval.T, f.source_shares]), f.classes, stream.classes
        )
        for f in stream.history
    )
    shares = np.array(list(parts))  # by batch; then value, low, high and source; then class
    changes = abs(shares[:, 0] - shares[:, 3]).mean(axis=0)
    shown = np.sort(np.argsort(-changes, kind="stable")[:SHOWN_CLASSES])
    charts = []
    for n in shown:
        name = one_line(stream.classes[n])
        chart = _chart(name, numbers, shares[:, :3, n], shares[-1, 3, n], numbers < 0, (290, 150))
        charts.append(f"<div><h3>{escape(name)}</h3>{chart}</div>")
    note = "The dashed line is the class's share of the source."
    if len(shown) < len(changes):
        note += f" These are the {len(shown)} of {len(changes)} classes that changed most."
    return f'<small>{note}</small><div class="classes">{"".join(charts)}</div>'


def _chart(
    title: str,
    numbers: np.ndarray,
    values: np.ndarray,
    level: float | None,
    alarms: np.ndarray,
    size: tuple[int, int],
) -> str:
    """`values` is each batch's estimate, low end and high end."""
    width, height = size
    drawn = np.r_[values.ravel(), [] if level is None else level]
    step = next(
        s
        for s in (0.01, 0.02, 0.05, 0.1, 0.2, 0.25)
        if np.ptp(drawn) <= s * (height // 50) or s == 0.25
    )
    first = np.floor(drawn.min() / step + 1e-6)
    ticks = step * np.arange(first, max(np.ceil(drawn.max() / step - 1e-6), first + 1) + 1)
    x = np.interp(numbers, (numbers[0] - 0.3, numbers[-1] + 0.3), (44, width - 8))

    def y(value: np.ndarray | float) -> np.ndarray:
        return np.round(np.interp(value, ticks[[0, -1]], (height - 24, 10)), 1)

    def rule(kind: str, value: float) -> str:
        return f'<line class="{kind}" x1="44" x2="{width - 8}" y1="{y(value)}" y2="{y(value)}"/>'

    def points(across: np.ndarray, up: np.ndarray) -> str:
        return " ".join(f"{a:.1f},{b}" for a, b in zip(across, y(up), strict=True))

    edges = np.r_[44, x, width - 8]  # so that a single batch has a band too
    value, low, high = np.pad(values, ((1, 1), (0, 0)), "edge").T
    parts = [
        f'{rule("grid", tick)}<text x="38" y="{y(tick) + 4}" text-anchor="end">{tick:.0%}</text>'
        for tick in ticks
    ]
    parts += [
        f'<text x="{x[n]:.1f}" y="{height - 6}" text-anchor="middle">{numbers[n]}</text>'
        for n in range(0, len(x), 1 + len(x) // (width // 60))
    ]
    parts += [
        f'<polygon class="band" points="{points(edges, low)} {points(edges[::-1], high[::-1])}"/>',
        "" if level is None else rule("level", level),
        f'<polyline class="line" points="{points(x, value[1:-1])}"/>',
    ]
    parts += [
        f'<circle class="{"alarm" * bool(alarms[n])}" cx="{x[n]:.1f}" cy="{y(values[n, 0])}"/>'
        for n in np.union1d(np.flatnonzero(alarms), len(x) - 1)
    ]
    label = f'role="img" aria-label="{escape(title)}"'
    return f'<svg viewBox="0 0 {width} {height}" {label}>{"".join(parts)}</svg>'


def _table(history: tuple[Report, ...], numbers: np.ndarray, alarms: np.ndarray) -> str:
    shown = np.union1d(
        np.flatnonzero(alarms)[-SHOWN_BATCHES:], np.arange(len(history))[-SHOWN_BATCHES:]
    )
    rows = [
        tagged(
            "th", ["batch", "rows", "labels", "accuracy", "alarm", "change", "columns that changed"]
        )
    ]
    for n in shown[::-1]:
        found = history[n]
        counts = [str(numbers[n]), f"{found.n_rows:,}", f"{found.n_labels:,}", _range(found)]
        changes = [found.explanation, listed(found.broken_columns | found.moved_columns, "and")]
        alarm = f'<td class="alarm">{"yes" * bool(alarms[n])}</td>'
        rows.append(tagged("td", counts) + alarm + tagged("td", changes))
    return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"


def _range(found: Report) -> str:
    return "{:.0%} ({:.0%} to {:.0%})".format(found.accuracy, *found.accuracy_interval)
