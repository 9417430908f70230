"""
LADA's ablation on VisDA-2017
=============================

Table 2 of the LADA paper: accuracy as the target's class imbalance grows, with two or three
players and with no (0), uniform (U), source (S) or target (T) codes. These variants start from the
source alone, as in the paper; the first row does not adapt, and the last is skuda's default. The
target needs labels::

    python examples/visda_ablation.py --source train_train.csv --target train_validation.csv

Without files it runs on the generated features of ``visda.py``, which say nothing about accuracy
on VisDA. ``--scale 0.05`` makes them smaller.
"""

from visda import get_domains, make_parser

from skuda import LADAClassifier
from skuda.baselines import SourceOnlyClassifier
from skuda.model_selection import imbalance_curve

VARIANTS = {
    "Source only": SourceOnlyClassifier(),
    "LADA-0": LADAClassifier(init="source", n_players=2, codes="none"),
    "LADA-2U": LADAClassifier(init="source", n_players=2, codes="uniform"),
    "LADA-3S": LADAClassifier(init="source", codes="source"),
    "LADA-3U": LADAClassifier(init="source", codes="uniform"),
    "LADA-3T": LADAClassifier(init="source", codes="target"),
    "Default": LADAClassifier(),
}


def main(argv: list[str] | None = None) -> None:
    parser = make_parser("Compare LADA's variants as the class imbalance grows.")
    parser.add_argument(
        "--imbalances", type=float, nargs="+", default=[0.05, 0.3, 0.6, 0.8, 1.0], help="in nats"
    )
    parser.add_argument("--repeats", type=int, default=3, help="draws at each imbalance")
    parser.add_argument("--jobs", type=int, help="fits to run at once")
    arguments = parser.parse_args(argv)
    Xs, ys, Xt, yt = get_domains(parser, arguments)
    if yt is None:
        parser.error(f"{arguments.target} has no labels, which are needed to draw and to score")

    results = imbalance_curve(
        VARIANTS,
        Xs,
        ys,
        Xt,
        yt,
        imbalances=arguments.imbalances,
        n_repeats=arguments.repeats,
        n_jobs=arguments.jobs,
        random_state=0,
    )

    print("\nAccuracy in percent, with its standard deviation over the draws")
    print(f"{'Imbalance':<12}" + "".join(f"{level:14}" for level in arguments.imbalances))
    for name in VARIANTS:
        cells = []
        for level in arguments.imbalances:
            fits = (results["estimator"] == name) & (results["requested_imbalance"] == level)
            accuracy = 100 * results["accuracy"][fits]
            cells.append(f"{accuracy.mean():.1f} ({accuracy.std():.1f})")
        print(f"{name:<12}" + "".join(f"{cell:>14}" for cell in cells))


if __name__ == "__main__":
    main()
