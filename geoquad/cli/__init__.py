"""The `geoquad` command. Verbs import the library only when they run, so help is instant."""

import gc
from importlib import import_module

import click

from geoquad import __version__, tiled
from geoquad.cli._options import finished, tiling
from geoquad.cli._process import run

# Each is a command in a module of its own name, with its line in the help: 64 letters at most.
VERBS = {
    "Find and measure": {
        "overlaps": "List what overlaps what, where, and by how much.",
        "coverage": "Give each zone the area and share that another layer covers.",
        "summarize": "Count and measure the features in each zone.",
        "apportion": "Move counts and rates from one set of zones to another.",
        "near": "List the features that are near each other.",
        "along": "List what each route passes through, in order.",
    },
    "Check and compare": {
        "check": "Find duplicates, overlaps, slivers, gaps and invalid shapes.",
        "clean": "Fix overlaps and narrow gaps, to a valid coverage.",
        "resolve": "Remove a layer's overlaps, by a rule.",
        "compare": "List what changed between two editions of a layer.",
        "match": "Pair predicted polygons with true ones, and score them.",
    },
    "Combine and reshape": {
        "overlay": "Intersect, unite or subtract two layers.",
        "sjoin": "Tag rows with those that they meet, or the nearest.",
        "clip": "Cut a layer to a mask.",
        "dissolve": "Merge features into one for each group.",
        "flatten": "Cut a layer into pieces that don't overlap.",
        "buffer": "Grow features by a distance on the ground.",
    },
    "Moving objects": {
        "encounters": "List each time that two objects came within a distance.",
        "visits": "List each stay of an object in a zone.",
        "tracks": "Join timed positions into lines.",
    },
    "Files and setup": {
        "convert": "Convert, filter, round, repair or merge files.",
        "info": "Show files' layers, extent, columns and invalid features.",
        "warm-up": "Compile every kernel now, as for a container image.",
    },
}


class _Grouped(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for title, verbs in VERBS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), line) for name, line in verbs.items()])


@click.group(
    cls=_Grouped, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="geoquad")
def command() -> None:
    """What overlaps what, where, and by how much.

    A source is a file, a folder of files, - for standard input, or the URL of GeoParquet.

    Exit status: 0 when done, 1 when `check` finds faults, 2 on an error.
    """
    # Geometries and parsed JSON have no cycles, and the search for them would outlast making them.
    if gc.isenabled():
        gc.disable()
        click.get_current_context().call_on_close(gc.enable)


for verbs in VERBS.values():
    for name, line in verbs.items():
        module = name.replace("-", "_")
        verb = getattr(import_module(f"geoquad.cli.{module}"), module)
        verb.short_help = line
        if name in tiled.__all__:
            tiling(verb)
        command.add_command(finished(verb), name)


def main() -> None:
    run(command)
