"""Raw tables: gaps, categories, dates and identifiers, in pandas, polars and pyarrow."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from estimators import every_estimator, quick
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skuda import AdaptedClassifier, Audit, adapt, report, suggest_rows
from skuda.model_selection import imbalance_curve
from skuda.plot import EmbeddingDisplay

pytestmark = [
    pytest.mark.usefixtures("one_thread"),
    pytest.mark.filterwarnings("ignore:fit got no"),
]


def customers(n_rows, seed, site="north", first_id=0):
    rng = np.random.default_rng(seed)
    y = (rng.random(n_rows) < 0.4).astype(int)
    ids = first_id + np.arange(n_rows)
    frame = pd.DataFrame(
        {
            "customer": ids,
            "code": [f"C-{number}" for number in ids],
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(ids, "D"),
            "site": site,
            "age": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(40 + 12 * y, 10)),
            "visits": pd.Series(rng.poisson(3 + 2 * y), dtype="Int32").mask(ids % 7 == 0),
            "plan": np.where(rng.random(n_rows) < 0.15 + 0.7 * y, "basic", "pro"),
            "tier": pd.Categorical(rng.choice([1, 2, 3], n_rows)),
            "paid": pd.Series(rng.random(n_rows) < 0.5, dtype="boolean").mask(ids % 9 == 0),
        }
    )
    return frame, y


@pytest.fixture(scope="module")
def table():
    return *customers(800, 0), *customers(500, 1, "south", 800)


@pytest.fixture(scope="module")
def model(table):
    return AdaptedClassifier().fit(*table[:3])


@every_estimator
def test_every_estimator_takes_a_raw_frame(cls, table):
    Xs, ys, Xt, yt = table
    model = pickle.loads(pickle.dumps(quick(cls).fit(Xs, ys, Xt)))
    assert model.score(Xt, yt) > 0.8
    assert len(model.embed(Xt[:1])) == 1


def test_identifiers_dates_and_the_domains_name_drive_nothing(table, model):
    Xs, ys, Xt, _ = table
    useless = ["customer", "code", "joined", "site"]
    assert [name for name, way in model.encodings_.items() if "left out" in way] == useless
    without = AdaptedClassifier().fit(Xs.drop(columns=useless), ys, Xt.drop(columns=useless))
    np.testing.assert_array_equal(model.target_proba_, without.target_proba_)
    assert not report(model, Xt).features_moved
    assert "does without column site" in str(report(model, Xt))


def test_a_saved_model_is_not_moved_by_a_new_site(table):
    Xs, ys, Xt, _ = table
    saved = AdaptedClassifier().fit(Xs, ys)
    at_home = adapt(saved, Xt.assign(site="north"))
    np.testing.assert_array_equal(adapt(saved, Xt).target_proba_, at_home.target_proba_)
    assert "'south' in 100%" in report(saved, Xt).broken_columns["site"]


@pytest.mark.parametrize("columns", [["age"], ["age", "plan"]])
def test_years_and_row_numbers_are_left_out_with_or_without_text(table, columns):
    Xs, ys, Xt, _ = table
    Xs, Xt = (
        X[["customer", *columns]].assign(year=first + np.arange(len(X)) % 5)
        for X, first in [(Xs, 2010), (Xt, 2015)]
    )
    ways = AdaptedClassifier().fit(Xs, ys, Xt).encodings_
    assert [name for name, way in ways.items() if "left out" in way] == ["customer", "year"]


def test_a_frame_of_numbers_gives_the_arrays_model(task):
    Xs, ys, Xt = (np.round(10 * part) for part in task[:3])
    frames = [pd.DataFrame(X).astype(int).add_prefix("x") for X in (Xs, Xt)]
    found = AdaptedClassifier().fit(frames[0], ys, frames[1]).target_proba_
    np.testing.assert_array_equal(found, AdaptedClassifier().fit(Xs, ys, Xt).target_proba_)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_each_library_gives_the_same_model(convert, table, model):
    Xs, ys, Xt, _ = table
    Xs, Xt = (X.astype({"tier": str}) for X in (Xs, Xt))
    Xs = Xs.astype({"tier": "category"})
    other = AdaptedClassifier().fit(convert(Xs), ys, convert(Xt.iloc[:, ::-1]))
    np.testing.assert_allclose(other.target_proba_, model.target_proba_, atol=1e-6)
    np.testing.assert_allclose(model.predict_proba(convert(Xt)), model.target_proba_, atol=1e-4)
    assert report(model, convert(Xt)).to_dict() == report(model, Xt).to_dict()


@given(st.permutations(range(9)))
def test_columns_are_matched_by_name(table, model, order):
    Xt = table[2][:60]
    shuffled = Xt.iloc[:, order]
    np.testing.assert_array_equal(
        adapt(model, shuffled).target_proba_, adapt(model, Xt).target_proba_
    )
    assert report(model, shuffled).accuracy == report(model, Xt).accuracy
    assert suggest_rows(model, shuffled, 3).tolist() == suggest_rows(model, Xt, 3).tolist()
    assert Audit(model, shuffled, 0).draw(5).tolist() == Audit(model, Xt, 0).draw(5).tolist()


@pytest.mark.parametrize(
    "types",
    [{"tier": float}, {"tier": str}, {"visits": float}, {"visits": object}, {"paid": object}],
)
def test_a_columns_type_may_change_between_the_domains(table, model, types):
    Xt = table[2]
    np.testing.assert_array_equal(model.predict_proba(Xt.astype(types)), model.predict_proba(Xt))


def test_a_column_of_many_values_is_learnt_without_looking_moved():
    rng = np.random.default_rng(0)
    risks, towns = rng.beta(0.3, 0.3, 400), rng.integers(400, size=8000)
    y = rng.random(8000) < risks[towns]
    X = pd.DataFrame({"town": [f"{town:05}" for town in towns], "noise": rng.normal(size=8000)})
    model = AdaptedClassifier().fit(X[:6000], y[:6000], X[6000:])
    assert model.score(X[6000:], y[6000:]) > np.mean((risks[towns] > 0.5) == y) - 0.04
    assert not report(model, X[6000:]).features_moved


@pytest.mark.parametrize("kind", ["dates", "text", "zoned"])
def test_a_season_that_tells_the_classes_is_kept(kind):
    dates = pd.Series(pd.date_range("2015-01-01", periods=2500))
    y = dates.dt.month.between(4, 9)
    X = {"dates": dates, "text": dates.astype(str), "zoned": dates.dt.tz_localize("Asia/Tokyo")}
    X = X[kind].to_frame("day")
    model = AdaptedClassifier().fit(X[:1461], y[:1461], X[1461:])
    assert model.encodings_ == {"day": "date: time of year"}
    assert model.score(X[1461:], y[1461:]) > 0.95


@pytest.mark.parametrize("form", [np.asarray, torch.tensor, sparse.csr_array])
@pytest.mark.parametrize("in_source", [False, True])
def test_gaps_in_arrays(form, in_source, task):
    Xs, ys, Xt, yt = task
    rng = np.random.default_rng(0)
    Xs, Xt = (
        np.where(rng.random(X.shape) < p, np.nan, X) for X, p in [(Xs, in_source / 9), (Xt, 0.05)]
    )
    model = AdaptedClassifier().fit(form(Xs), ys, form(Xt))
    assert model.score(form(Xt), yt) > AdaptedClassifier().fit(*task[:3]).score(*task[2:]) - 0.05
    np.testing.assert_allclose(adapt(model, Xt).predict_proba(Xt), model.target_proba_, atol=1e-4)
    assert np.isnan(Xt).any()


def test_an_empty_column_and_a_single_new_value_are_named(table, model):
    Xt = table[2].assign(age=None)
    Xt.loc[3, "plan"] = "flex"
    assert report(model, Xt).broken_columns == {
        "age": "is empty in 100% of the rows, against 12% in the source",
        "plan": "has new values such as 'flex' in under 1% of the rows",
    }


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X.drop(columns="plan"), r"(?s)Xt.*missing.*plan"),
        (lambda X: X.assign(age="old"), "Xt: Column 'age' holds numbers.*'old'"),
        (lambda X: X.assign(plan=[[1, 2]] * len(X)), "Column 'plan' holds several values"),
        (lambda X: X.assign(age=np.inf), "Xt contains infinity"),
        (lambda X: X[:0], "Xt has 0 samples"),
        (lambda X: pl.from_pandas(X).lazy(), r"Xt is a lazy frame.*Xt\.collect\(\)"),
    ],
)
def test_a_bad_target_is_refused_by_its_column(table, model, change, message):
    with pytest.raises(ValueError, match=message):
        adapt(model, change(table[2]))
    with pytest.raises(ValueError, match=message):
        AdaptedClassifier().fit(*table[:2], change(table[2]))


def test_free_text_and_useless_tables_are_refused(table):
    Xs, ys, *_ = table
    with pytest.raises(ValueError, match=r"'note' of Xs holds free text.*TfidfVectorizer"):
        AdaptedClassifier().fit(Xs.assign(note="please call me back about " + Xs.code), ys)
    with pytest.raises(ValueError, match=r"No column of Xs is of use.*an identifier"):
        AdaptedClassifier().fit(Xs[["code"]], ys)


def test_a_search_of_a_pipeline(table):
    Xs, ys, Xt, yt = table
    pipeline = make_pipeline(FunctionTransformer(), AdaptedClassifier())
    grid = {"adaptedclassifier__predict_for": ["accuracy", "mean_recall"]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise")
    assert search.fit(Xs, ys, adaptedclassifier__Xt=Xt.iloc[:, ::-1]).score(Xt, yt) > 0.8


def test_the_saved_model_holds_no_identifier_and_nothing_of_pandas(table):
    Xs, ys, *_ = table
    saved = pickle.dumps(AdaptedClassifier().fit(Xs.assign(plan=["secret", *Xs.plan[1:]]), ys))
    assert b"pandas" not in saved
    assert "secret".encode("utf-32-le") not in saved
    assert "basic".encode("utf-32-le") in saved


def test_the_curve_and_the_embedding_take_raw_frames(table, model):
    found = imbalance_curve({"": AdaptedClassifier()}, *table, imbalances=[0.2], n_repeats=1)
    assert found["accuracy"][0] > 0.8
    assert EmbeddingDisplay.from_estimator(model, *table, max_rows=30).figure_.axes
    plt.close("all")


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%Y/%m/%d", "%d %b %Y", "%m.%d.%Y %H:%M"])
def test_a_date_in_an_ambiguous_form_is_left_out(table, form):
    Xs, ys, *_ = table
    days = Xs.joined.dt.floor("30D").dt.strftime(form)
    assert (
        "left out: a date"
        in AdaptedClassifier().fit(Xs.assign(joined=days), ys).encodings_["joined"]
    )


def test_a_frames_only_column_of_numbers_is_never_left_out():
    X = pd.DataFrame({"rank": range(200)})
    assert AdaptedClassifier().fit(X, X["rank"] > 80, X).score(X, X["rank"] > 80) > 0.95
