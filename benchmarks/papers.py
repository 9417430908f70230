"""Regenerate the tables and figures of the LADA and implicit alignment papers.

FOLDER holds office31_{amazon,webcam,dslr}.npz and pacs_{art,cartoon,photo,sketch}.npz, each with
arrays X and y. Tables, pictures and each fit's raw results go to the output folder. Results that
are already there are not fitted again, so use a new one after changing the data, the code or
the number of draws. This needs skuda's test extra.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import papers_reports as reports
from papers_experiments import FULL, QUICK, Experiments
from report import to_markdown

PARTS = {  # the quickest first
    "history": (Experiments.history, reports.report_history),  # Figure 4
    "embeddings": (Experiments.embeddings, reports.report_embeddings),  # Figures 2 and 5
    "shortcut": (Experiments.shortcut, reports.report_shortcut),
    "samplers": (Experiments.sampler_ablation, reports.report_sampler_ablation),
    "ablation": (Experiments.lada_ablation, reports.report_lada_ablation),  # Table 2
    "office": (Experiments.office, reports.report_office),  # Table 1, Figures 1 and 6
}


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--output", type=Path, default="build/papers", help="default: %(default)s")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    parser.add_argument(
        "--draws", type=int, default=FULL.draws, help="of each skewed target; default: %(default)s"
    )
    parser.add_argument("--jobs", type=int, default=-1, help="fits at once; default: one per core")
    parser.add_argument(
        "--quick",
        action="store_true",
        help="only check that everything runs, with hardly any training, in OUTPUT/quick",
    )
    arguments = parser.parse_args(argv)
    if arguments.draws < 1 or arguments.jobs == 0:
        parser.error("--draws must be above 0, and --jobs cannot be 0")
    plan = replace(QUICK if arguments.quick else FULL, draws=arguments.draws)
    output = arguments.output / "quick" if arguments.quick else arguments.output
    experiments = Experiments(arguments.folder, output / "raw", plan, arguments.jobs)
    experiments.cache.mkdir(parents=True, exist_ok=True)

    for part in arguments.parts:
        run, report = PARTS[part]
        try:
            results = run(experiments)
        except FileNotFoundError as error:
            parser.error(f"the part {part!r} needs {error.filename}")
        if tables := report(results, output):
            text = "".join(
                f"## {title}\n\n{to_markdown(table)}\n\n" for title, table in tables.items()
            )
            (output / f"{part}.md").write_text(text, encoding="utf-8")
            print(text, end="", flush=True)
    print(f"Tables and pictures are in {output}")


if __name__ == "__main__":
    main()
