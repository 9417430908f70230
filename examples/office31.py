"""
Adapt between two feature files
===============================

Fit the three estimators on two labelled feature files, such as two domains of Office-31, and
score them on the target. Its labels never reach a fit::

    python examples/office31.py office31_amazon.npz office31_webcam.npz
"""

import argparse
from time import perf_counter

from sklearn.metrics import accuracy_score, balanced_accuracy_score

from skuda import ImplicitAlignmentDANN, LADAClassifier, OTClassifier
from skuda.baselines import SourceOnlyClassifier
from skuda.datasets import load_features


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Score the estimators on two feature files.")
    parser.add_argument("source", help="a labelled feature file to learn from")
    parser.add_argument("target", help="a labelled feature file to adapt to and score on")
    arguments = parser.parse_args(argv)
    try:
        Xs, ys = load_features(arguments.source)
        Xt, yt = load_features(arguments.target)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    if ys is None or yt is None:
        parser.error("both files need labels: the source's to learn, the target's to score")

    print(f"{'':<24}{'accuracy':>10}{'mean recall':>13}{'seconds':>9}")
    for estimator in SourceOnlyClassifier, LADAClassifier, ImplicitAlignmentDANN, OTClassifier:
        start = perf_counter()
        predicted = estimator(random_state=0).fit(Xs, ys, Xt).predict(Xt)
        seconds = perf_counter() - start
        accuracy, recall = accuracy_score(yt, predicted), balanced_accuracy_score(yt, predicted)
        print(f"{estimator.__name__:<24}{accuracy:10.1%}{recall:13.1%}{seconds:9.1f}")


if __name__ == "__main__":
    main()
