"""Run the benchmarks, and print Markdown tables. Linux only."""

import argparse
from importlib import import_module

SECTIONS = (
    "jobs",
    "growth",
    "analyst",
    "overlaps",
    "cleaning",
    "tree",
    "collisions",
    "startup",
    "conversion",
    "proximity",
    "questions",
    "plotting",
    "tiled",
)

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"of {', '.join(SECTIONS)}")
parser.add_argument("--job", action="append", default=[], help="of `jobs` and `growth`, only this")
parser.add_argument("--no-engines", action="store_true", help="leave out SedonaDB and DuckDB")
parser.add_argument("--chart", metavar="PNG", help="also draw the table of jobs")
arguments = parser.parse_args()
if unknown := set(arguments.sections) - set(SECTIONS):
    parser.error(f"no section {unknown.pop()!r}")
jobs = import_module("benchmarks.jobs")
if unknown := set(arguments.job) - set(jobs.JOBS):
    parser.error(f"no job {unknown.pop()!r}; there are {', '.join(jobs.JOBS)}")

for section in arguments.sections or SECTIONS:
    if section == "jobs":
        results = jobs.report(arguments.job)
        if arguments.chart:
            import_module("benchmarks.chart").draw(results, arguments.chart)
    elif section == "growth":
        jobs.report_growth(arguments.job)
    elif section == "overlaps":
        import_module("benchmarks.overlaps").report(engines=not arguments.no_engines)
    else:
        import_module(f"benchmarks.{section}").report()
