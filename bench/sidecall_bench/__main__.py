"""Runs the chosen suites and prints their tables as Markdown."""

import argparse
from pathlib import Path

from . import chart
from .lab import Lab
from .report import hardware
from .suites import cpu

SUITES = {"cpu": cpu.run}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}; all if none")
    parser.add_argument("--seconds", type=int, default=4, help="the length of each spell of load")
    parser.add_argument("--rounds", type=int, default=3, help="how many spells each figure is the median of")
    parser.add_argument("--only", default="", metavar="REGEX", help="only the rows whose names match")
    parser.add_argument("--chart", type=Path, metavar="SVG", help="draw the cpu suite's ratios into this file")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")

    print(hardware(), flush=True)
    for name in options.suites or SUITES:
        with Lab(options.seconds, options.rounds, options.only) as lab:
            for table in SUITES[name](lab):
                print(f"\n{table}", flush=True)
                if options.chart and table.bars:
                    options.chart.write_text(chart.draw(table.title, table.bars))


main()
