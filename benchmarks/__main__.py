"""Run the benchmarks, and print Markdown tables. Linux only."""

import argparse
from importlib import import_module

SECTIONS = (
    "overlaps",
    "tree",
    "startup",
    "conversion",
    "proximity",
    "questions",
    "plotting",
    "tiled",
)

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"of {', '.join(SECTIONS)}")
parser.add_argument("--no-engines", action="store_true", help="leave out SedonaDB and DuckDB")
parser.add_argument("--chart", metavar="PNG", help="also draw the overlaps table")
arguments = parser.parse_args()
if unknown := set(arguments.sections) - set(SECTIONS):
    parser.error(f"no section {unknown.pop()!r}")

for section in arguments.sections or SECTIONS:
    module = import_module(f"benchmarks.{section}")
    if section != "overlaps":
        module.report()
        continue
    results = module.report(engines=not arguments.no_engines)
    if arguments.chart:
        import_module("benchmarks.chart").draw(results, arguments.chart)
