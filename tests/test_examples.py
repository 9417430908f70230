import csv
import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

from skuda.datasets import make_shifted_features

EXAMPLES = Path(__file__).parents[1] / "examples"


pytestmark = pytest.mark.usefixtures("one_thread")


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Run an example as a script, and return its variables with what it printed."""
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plt, "show", lambda: None)

    def run_script(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        variables = runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return variables, capsys.readouterr().out

    yield run_script
    plt.close("all")


@pytest.fixture
def files(task, tmp_path):
    Xs, ys, Xt, yt = task
    names = np.array(["cup", "mug", "pen"])
    np.savez(tmp_path / "source.npz", X=Xs, y=names[ys])
    np.savez(tmp_path / "target.npz", X=Xt, y=names[yt])
    np.savez(tmp_path / "unlabelled.npz", X=Xt)
    return names[yt]


def rows_named(name, printed):
    """Return the numbers of each line that starts with `name`."""
    lines = re.findall(rf"^{name} +(\d.*)", printed, re.MULTILINE)
    return [np.array(re.findall(r"[\d.]+", line), float) for line in lines]


def test_quickstart_shows_a_gain_in_accuracy_and_in_shares(run):
    _, printed = run("quickstart.py")
    assert "Accuracy: about" in printed
    (true_shares,) = rows_named("True", printed)
    unadapted_accuracy, unadapted_shares = rows_named("No adaptation", printed)
    for name in "LADA", "Implicit alignment", "Optimal transport":
        accuracy, shares = rows_named(name, printed)
        assert accuracy > unadapted_accuracy
        assert abs(shares - true_shares).sum() < abs(unadapted_shares - true_shares).sum()


def test_labelling_raises_the_accuracy_and_suggested_rows_do_it_sooner(run):
    _, printed = run("plot_labelling.py")
    (suggested,), (random,) = (
        rows_named(f"{name} rows", printed) for name in ("Suggested", "Random")
    )
    assert suggested[-1] > suggested[0] + 20
    assert suggested.sum() > random.sum()


def test_an_adapted_model_follows_the_stream(run):
    variables, printed = run("plot_stream.py")
    ((saved, adapted),) = rows_named("8", printed)
    assert adapted > saved + 5
    assert [found.features_moved for found in variables["reports"]] == [False] * 2 + [True] * 6


def test_grid_search_compares_the_estimators_and_picks_a_good_one(run):
    _, printed = run("grid_search.py")
    scores, names = zip(*re.findall(r"^(\d\.\d+) +(\w+)", printed, re.MULTILINE), strict=True)
    assert set(names) == {"LADAClassifier", "ImplicitAlignmentDANN", "OTClassifier"}
    assert scores[0] == max(scores) > scores[-1]
    assert rows_named("Accuracy of the pick on the target:", printed)[0] > 80


@pytest.mark.usefixtures("files")
def test_office31_scores_each_estimator(run):
    _, printed = run("office31.py", "source.npz", "target.npz")
    for name in "LADAClassifier", "ImplicitAlignmentDANN", "OTClassifier":
        ((accuracy, recall, _),) = rows_named(name, printed)
        assert min(accuracy, recall) > 80


def test_the_published_recipes_keep_up_with_their_source_stages(run, files):
    _, printed = run("published_recipes.py", "source.npz", "target.npz")
    for name in "LADAClassifier", "ImplicitAlignmentDANN":
        ((before, after),) = rows_named(name, printed)
        assert after >= before - 2 > 60
    for sampler in "random", "source_balanced", "aligned":
        ((accuracy, recall),) = rows_named(sampler, printed)
        assert min(accuracy, recall) > 50


def test_visda_says_when_its_features_are_generated(run):
    _, printed = run("visda.py", "--scale", "0.002")
    assert "GENERATED" in printed.splitlines()[0]
    assert "305 source and 111 target rows of 2,048 features" in printed
    classes = re.findall(r"^(?!mean)([a-z]+) +\d", printed, re.MULTILINE)[:12]
    assert (classes[0], classes[-1]) == ("aeroplane", "truck")
    recalls = [rows_named(name, printed)[0] for name in classes]
    assert rows_named("mean", printed)[0] == pytest.approx(np.mean(recalls, axis=0), abs=0.1)
    assert rows_named("car", printed)[1][-1] == pytest.approx(100 * 10401 / 55388, abs=1)


def test_visda_predicts_a_target_without_labels(run, files):
    _, printed = run("visda.py", "--source", "source.npz", "--target", "unlabelled.npz")
    assert "GENERATED" not in printed
    assert "Recall" not in printed
    assert rows_named("cup", printed)[0] == pytest.approx([60] * 3, abs=10)
    with open("visda_predictions.csv", newline="") as file:
        header, *predictions = csv.reader(file)
    assert header == ["LADA", "Implicit", "OT"]
    assert (np.transpose(predictions) == files).mean(axis=1).min() > 0.8


def test_visda_ablation_has_a_row_for_each_variant(run):
    Xs, ys, Xt, yt = make_shifted_features(60, 60, 8, 3, shift=0.1, random_state=0)
    np.savez("source.npz", X=Xs, y=ys)
    np.savez("target.npz", X=Xt, y=yt)
    options = "--source source.npz --target target.npz --imbalances 0.1 --repeats 1"
    _, printed = run("visda_ablation.py", *options.split())
    for name in "Source only", "LADA-0", "LADA-2U", "LADA-3S", "LADA-3U", "LADA-3T", "Default":
        ((accuracy, _),) = rows_named(name, printed)
        assert accuracy > 60


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("office31.py source.npz unlabelled.npz", "both files need labels"),
        ("office31.py source.npz absent.npz", "absent.npz"),
        ("visda.py --source source.npz", "both --source and --target"),
        ("visda.py --source unlabelled.npz --target target.npz", "unlabelled.npz has no labels"),
        ("visda.py --scale 0", "--scale must be"),
        ("visda.py --output absent/predictions.csv", "needs a folder that exists"),
        ("visda_ablation.py --source source.npz --target unlabelled.npz", "has no labels"),
    ],
)
def test_a_wrong_command_is_explained(run, capsys, command, message):
    with pytest.raises(SystemExit):
        run(*command.split())
    assert message in capsys.readouterr().err


def test_the_imbalance_curve_shows_what_its_text_claims(run):
    variables, _ = run("plot_imbalance_curve.py")
    drops = {
        name: -np.diff(line.get_ydata()).sum()
        for name, line in variables["accuracy"].lines_.items()
    }
    assert max(drops, key=drops.get) == "Sinkhorn transport"
    errors = {name: line.get_ydata()[-1] for name, line in variables["prior_error"].lines_.items()}
    assert min(errors, key=errors.get) == "LADA"


def test_the_diagnostics_draw_shares_history_and_embedding(run):
    variables, _ = run("plot_diagnostics.py")
    assert variables["shares"].estimated == pytest.approx(variables["shares"].true, abs=0.08)
    assert {"score", "discriminator_target"} <= variables["history"].lines_.keys()
    assert variables["embedding"].after.shape == (300, 2)


def test_a_raw_table_goes_from_its_file_to_a_report(run):
    variables, printed = run("plot_raw_table.py")
    assert "new values such as 'family'" in " ".join(printed.split())
    assert variables["model"].target_prior_[0] == pytest.approx(0.45, abs=0.05)
