"""Print results as Markdown."""

import pandas as pd


def print_table(table: pd.DataFrame, corner: str = "") -> None:
    rows = [[corner, *table.columns], ["---"] * (table.shape[1] + 1), *table.itertuples()]
    for row in rows:
        cells = (f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |")
    print()
