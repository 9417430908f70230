import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from estimators import inferring, quick
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skuda import AdaptedClassifier, Monitor, OTClassifier, _constants, adapt, report
from skuda._workflow.monitor import reports

pytestmark = [
    pytest.mark.usefixtures("one_thread"),
    pytest.mark.filterwarnings("ignore:fit got no"),
]
NAMES = np.array(["<b>ant</b>", "bee", "fly"])


def batch(n_rows, seed, gap=3.0, shares=None):
    rng = np.random.default_rng(seed)
    codes = rng.choice(3, n_rows, p=shares)
    return gap * np.eye(3, 5)[codes] + rng.normal(size=(n_rows, 5)), NAMES[codes]


def renamed(y):
    """Two classes trade their names, which the features cannot show."""
    return np.select([y == "bee", y == "fly"], ["fly", "bee"], y)


@pytest.fixture(scope="module")
def model():
    return AdaptedClassifier(random_state=0).fit(*batch(900, 0))


def follow(monitor, seeds, n_labels, relabel=np.asarray, n_rows=300):
    scores = []
    for seed in seeds:
        X, y = batch(n_rows, seed)
        number, y = monitor.observe(X), relabel(y)
        scores.append(np.mean(monitor.predict(X) == y))
        monitor.label(number, dict(enumerate(y[:n_labels])))
    return scores


def test_without_labels_it_is_adapt_and_report(model):
    monitor, (X, _) = Monitor(model), batch(400, 1, shares=[0.7, 0.2, 0.1])
    np.testing.assert_allclose(monitor.predict_proba(X), model.predict_proba(X), atol=1e-5)
    assert monitor.observe(X + 1) == 0
    adapted = adapt(model, X + 1)
    np.testing.assert_allclose(monitor.predict_proba(X), adapted.predict_proba(X), atol=1e-5)
    assert monitor.report().accuracy_interval == pytest.approx(
        report(adapted, X + 1).accuracy_interval
    )


def test_late_labels_raise_the_alarm_and_then_mend_the_model(model):
    monitor = Monitor(model, min_accuracy=0.8)
    assert min(follow(monitor, range(1, 4), 30)) > 0.9
    scores = follow(monitor, range(4, 14), 30, renamed)
    alarms = monitor.history().alarm.tolist()
    assert scores[0] < 0.45 < 0.85 < scores[-1]
    assert alarms[:4] == [False, False, False, True]
    assert not monitor.alarm


def test_the_intervals_hold_on_a_steady_stream(model):
    monitor, covered = Monitor(model, 0.85), []
    for seed in range(1, 21):
        X, y = batch(300, seed)
        number = monitor.observe(X)
        low, high = monitor.report().accuracy_interval
        covered.append(low <= np.mean(monitor.predict(X) == y) <= high < low + 0.15)
        monitor.label(number, dict(enumerate(y[:10])))
    assert np.mean(covered) >= 0.85
    assert not monitor.history().alarm.any()


def test_a_new_class_is_learnt_and_kept(model):
    def with_wasps(seed):
        X, y = batch(300, seed)
        X[::4, 4] += 7
        return X, np.where(np.arange(300) % 4 == 0, "wasp", y)

    monitor, (X, y) = Monitor(model), with_wasps(1)
    with pytest.warns(UserWarning, match=r"new classes: \['wasp'\]"):
        monitor.label(monitor.observe(X), dict(enumerate(y[:80])))
    assert np.mean(monitor.predict(X) == y) > 0.9
    for seed, least in [(2, 0.8), (3, 0.9)]:  # the source's classes alone would score 0.72
        X, y = with_wasps(seed)
        number = monitor.observe(X)
        assert np.mean(monitor.predict(X) == y) > least
        monitor.label(number, dict(enumerate(y[:40])))
    assert monitor.report().classes.tolist() == monitor.classes_.tolist() == [*NAMES, "wasp"]
    assert monitor.history()["share[wasp]"].iloc[-1] > 0.1


@given(st.permutations(range(6)))
def test_labels_may_come_in_any_order_and_be_corrected(model, order):
    batches, results = [batch(60, seed) for seed in (1, 2, 3)], []
    for parts in (range(6), order):
        monitor = Monitor(model)
        for X, _ in batches:
            monitor.observe(X)
        if parts is order:
            monitor.label(1, {0: "fly", 1: "bee", 59: "bee"})
            monitor.label(1, {59: None})
        for number, start in (divmod(part, 2) for part in parts):
            monitor.label(number, {row: batches[number][1][row] for row in range(start, 20, 2)})
        results.append((monitor.predict_proba(batches[0][0]).tolist(), monitor.history().to_dict()))
    assert results[0] == results[1]


def test_every_label_makes_a_batchs_report_exact(model):
    monitor, (X, y) = Monitor(model), batch(300, 1, gap=1.5)
    number, predicted = monitor.observe(X), monitor.predict(X)
    monitor.label(number, y)
    found = monitor.report()
    assert found.accuracy_interval == pytest.approx([np.mean(predicted == y)] * 2, abs=1e-6)
    assert found.gain == pytest.approx(np.mean(predicted == y) - model.score(X, y), abs=1e-6)
    np.testing.assert_allclose(found.shares, np.mean(y[:, None] == NAMES, axis=0), atol=1e-6)


@pytest.mark.parametrize("chosen", ["mistakes", "one class"])
def test_labels_chosen_by_their_outcome_do_no_harm(chosen):
    model = AdaptedClassifier().fit(*batch(900, 0, gap=1.5))
    monitor, gains = Monitor(model, 0.6), []
    for seed in range(1, 9):
        X, y = batch(300, seed, gap=1.5)
        number, predicted = monitor.observe(X), monitor.predict(X)
        gains.append(np.mean(predicted == y) - model.score(X, y))
        rows = np.flatnonzero(predicted != y if chosen == "mistakes" else y == "bee")[:15]
        monitor.label(number, {row: y[row] for row in rows})
    assert np.mean(gains) > -0.02
    assert not monitor.history().alarm.any()
    assert "chosen by their outcome" in monitor.report().advice[0]


@pytest.mark.parametrize("kind", ["one row", "one class", "large"])
def test_batches_of_any_size(model, kind):
    monitor, right = Monitor(model), []
    for seed in range(1, {"one row": 40, "one class": 7, "large": 3}[kind]):
        shares = np.eye(3)[seed % 3] if kind == "one class" else None
        X, y = batch({"one row": 1, "one class": 80, "large": 100_000}[kind], seed, shares=shares)
        number = monitor.observe(X)
        right.append(np.mean(monitor.predict(X) == y))
        monitor.label(number, y)
    assert np.mean(right) > 0.9


def test_what_is_kept_stops_growing(model, monkeypatch):
    monkeypatch.setattr(_constants, "REMEMBERED_LABELS", 60)
    monkeypatch.setattr(_constants, "HISTORY_BATCHES", 5)
    monitor, sizes = Monitor(model, held_batches=3), []
    for seeds in (range(1, 9), range(9, 25)):
        follow(monitor, seeds, 20)
        sizes.append(len(pickle.dumps(monitor._state.stream)))
    assert sizes[1] < 1.02 * sizes[0]
    assert monitor.history().index.tolist() == list(range(19, 24))
    with pytest.raises(ValueError, match=r"Batch 20 is no longer held.*oldest is 21"):
        monitor.label(20, {0: "bee"})


def test_it_pickles_at_any_point_and_names_no_private_class(model):
    monitor, restored = Monitor(model, 0.8), Monitor(model, 0.8)
    for seed in range(1, 5):
        X, y = batch(150, seed)
        for step in (
            lambda m, X=X: m.observe(X),
            lambda m, y=y, n=seed - 1: m.label(n, renamed(y)),
        ):
            restored = pickle.loads(saved := pickle.dumps(restored))
            assert step(monitor) == step(restored)
            np.testing.assert_array_equal(monitor.predict_proba(X), restored.predict_proba(X))
    pd.testing.assert_frame_equal(monitor.history(), restored.history())
    assert b"skuda._" not in saved


def test_a_failed_or_interrupted_call_changes_nothing(model, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monitor, (X, y) = Monitor(model), batch(100, 9)
    follow(monitor, [1, 2], 20)
    before = monitor._state
    for call, message in [
        (lambda: monitor.observe(X[:, 1:]), "4 features"),
        (lambda: monitor.label(1, {0: "bee", 300: "bee"}), "row 300"),
        (lambda: monitor.label(1, {0: "Bee"}), "differs from the class"),
        (lambda: monitor.label(2, {0: "bee"}), "number that observe returned"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    for name in ("with_earlier_labels", "with_own_labels"):
        monkeypatch.setattr(reports, name, interrupt)
    for call in (lambda: monitor.observe(X), lambda: monitor.label(1, {50: y[0]})):
        with pytest.raises(KeyboardInterrupt):
            call()
    assert monitor._state is before
    assert before.stream.records[1].rows.tolist() == list(range(20))


def test_other_threads_see_the_old_model_or_the_new(model):
    monitor, (X, _) = Monitor(model), batch(400, 1)
    versions = [monitor.predict_proba(X)]
    with ThreadPoolExecutor(2) as pool:
        writing, seen = pool.submit(monitor.observe, X + 1), []
        while not writing.done() or not seen:
            seen.append(monitor.predict_proba(X))
    versions.append(monitor.predict_proba(X))
    assert not np.array_equal(*versions)
    assert all(any(np.array_equal(proba, known) for known in versions) for proba in seen)


@inferring
def test_any_estimator_in_a_pipeline(cls, task):
    Xs, ys, Xt, yt = task
    monitor = Monitor(make_pipeline(StandardScaler(), quick(cls)).fit(Xs, ys))
    monitor.label(monitor.observe(Xt[:70]), yt[:70])
    monitor = pickle.loads(pickle.dumps(monitor))
    monitor.observe(Xt[70:])
    assert np.mean(monitor.predict(Xt[70:]) == yt[70:]) > 0.85


@pytest.mark.parametrize("kind", ["own classifier", "wide sparse", "gaps", "frame"])
def test_any_input(kind):
    def convert(X):
        if kind == "wide sparse":
            return sparse.hstack([sparse.csr_array(X), sparse.csr_array((len(X), 9000))], "csr")
        if kind == "frame":
            frame = pd.DataFrame(X[:, 1:], 5 + np.arange(len(X))[::-1], list("abcd"))
            return frame.assign(kind=np.where(X[:, 0] > 1.5, "big", "small"))
        return np.where(X > 5, np.nan, X) if kind == "gaps" and len(X) < 600 else X

    Xs, ys = batch(600, 0)
    own = LogisticRegression() if kind == "own classifier" else None
    monitor = Monitor(AdaptedClassifier(own).fit(convert(Xs), ys))
    for seed in (1, 2, 3):
        X, y = batch(120, seed)
        X = convert(X).iloc[:, ::-1] if kind == "frame" else convert(X)
        monitor.label(monitor.observe(X), pd.Series(y, X.index)[:30] if kind == "frame" else y)
    assert np.mean(monitor.predict(X) == y) > 0.85


def test_bad_arguments(model, task):
    with pytest.raises(ValueError, match="min_accuracy must be between 0 and 1"):
        Monitor(model, 90)
    with pytest.raises(ValueError, match="OTClassifier does not follow"):
        Monitor(OTClassifier().fit(*task[:3]))
    with pytest.raises(ValueError, match="no batch yet"):
        Monitor(model).report()
    monitor = Monitor(AdaptedClassifier(target_prior=[1, 1, 0]).fit(*batch(300, 0)))
    with pytest.raises(ValueError, match="target_prior gives no share"):
        monitor.label(monitor.observe(batch(50, 1)[0]), {0: "fly"})


@pytest.mark.parametrize("n_batches", [1, 4])
def test_the_page_is_whole_and_names_stay_text(tmp_path, n_batches):
    column = '"><script>x</script>'
    Xs, ys = batch(600, 0)
    monitor = Monitor(
        AdaptedClassifier().fit(pd.DataFrame(Xs + 9, None, [column, *"abcd"]), ys), 0.999
    )
    for seed in range(n_batches):
        X = pd.DataFrame(
            (batch(300, 1 + seed)[0] + 9) * [1000, 1, 1, 1, 1], None, [column, *"abcd"]
        )
        monitor.observe(X)
    monitor.to_html(path := tmp_path / "page.html")
    page, tags, texts = path.read_text(encoding="utf-8"), [], []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed(page)
    assert tags.count("svg") == 4
    assert not {"script", "b", "link", "img"} & set(tags)
    assert not re.search(r"https?:|url\(|\bnan\b", page)
    assert {NAMES[0], column} <= set(texts)
    assert "Alarm: it is probably below the minimum of 99.9%" in page


def test_small_batches_follow_a_change_of_unit_and_its_end(model):
    monitor = Monitor(model)
    for seed, unit in enumerate([1, 1, 1000, 1000, 1, 1], 1):
        X, y = batch(60, seed)
        monitor.observe(X * [unit, 1, 1, 1, 1])
        assert np.mean(monitor.predict(X * [unit, 1, 1, 1, 1]) == y) > model.score(X, y) - 0.04
