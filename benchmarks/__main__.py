"""Run the benchmarks, and print Markdown tables. Linux only."""

import argparse
from importlib import import_module

SECTIONS = (
    "jobs",
    "growth",
    "large",
    "large-growth",
    "analyst",
    "overlaps",
    "cleaning",
    "tree",
    "collisions",
    "startup",
    "service",
    "conversion",
    "proximity",
    "roads",
    "questions",
    "rasters",
    "plotting",
    "tiled",
)

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"of {', '.join(SECTIONS)}")
parser.add_argument(
    "--job", action="append", default=[], help="of `jobs`, `growth` or `large`, only this"
)
parser.add_argument("--no-engines", action="store_true", help="leave out SedonaDB and DuckDB")
arguments = parser.parse_args()
if unknown := set(arguments.sections) - set(SECTIONS):
    parser.error(f"no section {unknown.pop()!r}")
jobs, large = import_module("benchmarks.jobs"), import_module("benchmarks.large")
known = large.JOBS if arguments.sections == ["large"] else jobs.JOBS
if unknown := set(arguments.job) - set(known):
    parser.error(f"no job {unknown.pop()!r}; there are {', '.join(known)}")

for section in arguments.sections or SECTIONS:
    if section == "jobs":
        jobs.report(arguments.job)
    elif section == "growth":
        jobs.report_growth(arguments.job)
    elif section == "large":
        large.report([name for name in arguments.job if name in large.JOBS])
    elif section == "large-growth":
        large.report_growth()
    elif section == "overlaps":
        import_module("benchmarks.overlaps").report(engines=not arguments.no_engines)
    else:
        import_module(f"benchmarks.{section}").report()
