"""
A raw table, from file to report
================================

Two files of customers have gaps, categories, dates and an identifier. In the second, more customers
leave, a new plan has come in, and the columns stand in another order. No step is needed in front.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from skuda import AdaptedClassifier, report
from skuda.datasets import load_features

rng = np.random.default_rng(0)


def customers(first, n_rows, churn):
    left, numbers = rng.random(n_rows) < churn, first + np.arange(n_rows)
    age = np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(38 + 18 * left, 9).round())
    plan = np.where(rng.random(n_rows) < 0.2 + 0.6 * left, "basic", "pro")
    joined = pd.Timestamp("2019-01-01") + pd.to_timedelta(numbers, "D")
    columns = {"customer": numbers, "joined": joined, "age": age, "plan": plan}
    return pd.DataFrame(columns | {"label": np.where(left, "left", "stayed")})


folder = tempfile.TemporaryDirectory()
last_year, this_year = Path(folder.name, "last_year.csv"), Path(folder.name, "this_year.csv")
customers(0, 1500, churn=0.2).to_csv(last_year, index=False)
later = customers(1500, 800, churn=0.45)
later.loc[::20, "plan"] = "family"
later[["plan", "age", "joined", "customer"]].to_csv(this_year, index=False)

# %%
# From the files to the report.

Xs, ys = load_features(last_year, index=False)
Xt, _ = load_features(this_year, labels=None)
model = AdaptedClassifier().fit(Xs, ys, Xt)
print(model.encodings_)
print(report(model, Xt))
folder.cleanup()
