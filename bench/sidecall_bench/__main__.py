"""Runs the chosen suites and prints their tables as Markdown."""

import argparse
import signal
from pathlib import Path

from . import chart
from .lab import Lab, Options
from .report import hardware
from .suites import client, cluster, cpu, first_call, latency, limits, memory, scale, stress, wide

USUAL = {
    "cpu": cpu.run,
    "latency": latency.run,
    "first-call": first_call.run,
    "memory": memory.run,
    "scale": scale.run,
    "wide": wide.run,
    "client": client.run,
    "cluster": cluster.run,
    "limits": limits.run,
}
SUITES = USUAL | {"stress": stress.run}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)}; if none, all but stress")
    parser.add_argument("--seconds", type=int, default=3, help="the length of each spell of load")
    parser.add_argument("--rounds", type=int, default=3, help="how many spells each figure is the median of")
    parser.add_argument("--only", default="", metavar="REGEX", help="only the rows whose names match")
    parser.add_argument("--scale", type=float, default=1, help="multiplies sizes and rates; 0.02 is a quick trial")
    parser.add_argument("--minutes", type=float, default=20, help="the length of stress; it levels off after 10")
    parser.add_argument("--chart", type=Path, metavar="SVG", help="draw the cpu suite's ratios into this file")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")

    # Like Ctrl-C, so that the servers are stopped and their files removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(hardware(), flush=True)
    for name in options.suites or USUAL:
        with Lab(Options(options.seconds, options.rounds, options.only, options.scale, options.minutes)) as lab:
            for table in SUITES[name](lab):
                if not table.rows:
                    continue
                print(f"\n{table}", flush=True)
                if options.chart and table.bars:
                    options.chart.write_text(chart.draw(table.title, table.bars))


main()
