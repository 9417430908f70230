"""
VisDA-2017
==========

Run the three estimators on VisDA's feature files, print the estimated class shares, and write the
predictions to a CSV file. If the target has labels, print each class's recall and their mean,
which is VisDA's customary score::

    python examples/visda.py --source train_train.csv --target train_validation.csv

Without files it runs on generated features with VisDA's shape and class counts. They show what
that size costs, and say nothing about accuracy on VisDA. ``--scale 0.05`` makes them smaller.
"""

import argparse
import csv
from pathlib import Path
from time import perf_counter

import numpy as np
from sklearn.metrics import recall_score

from skuda import ImplicitAlignmentDANN, LADAClassifier, OTClassifier
from skuda.datasets import load_features, make_shifted_features

ROWS_BY_CLASS = {  # in label order: train (the source), validation (the target)
    "aeroplane": (14309, 3646),
    "bicycle": (7365, 3475),
    "bus": (16640, 4690),
    "car": (12800, 10401),
    "horse": (9512, 4691),
    "knife": (14240, 2075),
    "motorcycle": (17360, 5796),
    "person": (12160, 4000),
    "plant": (10731, 4549),
    "skateboard": (11680, 2281),
    "train": (16000, 4236),
    "truck": (9600, 5548),
}
N_FEATURES = 2048

Domains = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None]


def make_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--source", help="a labelled feature file")
    parser.add_argument("--target", help="a feature file to adapt to")
    parser.add_argument(
        "--scale", type=float, default=1.0, help="without files, the share of VisDA's rows to make"
    )
    return parser


def get_domains(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> Domains:
    if (arguments.source is None) != (arguments.target is None):
        parser.error("give both --source and --target, or neither")
    if arguments.source is None:
        if not arguments.scale >= 0.001:
            parser.error("--scale must be at least 0.001")
        print("No files given: the features are GENERATED, and no figure below is a VisDA result.")
        Xs, ys, Xt, yt = generate_domains(arguments.scale)
    else:
        try:
            (Xs, ys), (Xt, yt) = load_features(arguments.source), load_features(arguments.target)
        except (OSError, ValueError) as error:
            parser.error(str(error))
        if ys is None:
            parser.error(f"{arguments.source} has no labels, and the source needs them")
    print(f"{len(ys):,} source and {Xt.shape[0]:,} target rows of {Xt.shape[1]:,} features")
    return Xs, ys, Xt, yt


def generate_domains(scale: float) -> Domains:
    source_rows, target_rows = np.transpose([*ROWS_BY_CLASS.values()])
    return make_shifted_features(
        round(scale * source_rows.sum()),
        round(scale * target_rows.sum()),
        N_FEATURES,
        len(ROWS_BY_CLASS),
        source_prior=source_rows,
        target_prior=target_rows,
        random_state=0,
    )


def print_by_class(title: str, columns: dict[str, np.ndarray], row_names: list[str]) -> None:
    print(f"\n{title:<20}" + "".join(f"{name:>10}" for name in columns))
    for row_name, *values in zip(row_names, *columns.values(), strict=True):
        print(f"{row_name:<20}" + "".join(f"{value:10.1%}" for value in values))


def main(argv: list[str] | None = None) -> None:
    parser = make_parser("Run the three estimators on VisDA-2017 features.")
    parser.add_argument(
        "--output", type=Path, default="visda_predictions.csv", help="the CSV file to write"
    )
    arguments = parser.parse_args(argv)
    if not arguments.output.parent.is_dir():
        parser.error(f"--output needs a folder that exists; got {arguments.output.parent}")
    Xs, ys, Xt, yt = get_domains(parser, arguments)
    classes = np.unique(ys)
    is_numbered_as_visda = classes.tolist() == [*range(len(ROWS_BY_CLASS))]
    names = [*ROWS_BY_CLASS] if is_numbered_as_visda else [*map(str, classes)]

    models = {
        "LADA": LADAClassifier(predict_for="mean_recall", random_state=0),
        "Implicit": ImplicitAlignmentDANN(predict_for="mean_recall", random_state=0),
        "OT": OTClassifier(random_state=0),
    }
    predictions = {}
    for name, model in models.items():
        start = perf_counter()
        predictions[name] = model.fit(Xs, ys, Xt).predict(Xt)
        print(f"{name} took {perf_counter() - start:.1f} s")

    shares = {name: model.target_prior_ for name, model in models.items()}
    if yt is not None:
        shares["True"] = np.array([np.mean(yt == label) for label in classes])
        recalls = {}
        for name, predicted in predictions.items():
            recall = recall_score(yt, predicted, labels=classes, average=None, zero_division=np.nan)
            recalls[name] = np.append(recall, np.nanmean(recall))
        print_by_class("Recall", recalls, [*names, "mean"])
    print_by_class("Share of the target", shares, names)

    with arguments.output.open("w", newline="") as file:
        csv.writer(file).writerows([predictions, *zip(*predictions.values(), strict=True)])
    print(f"\nWrote a prediction for each target row to {arguments.output}")


if __name__ == "__main__":
    main()
