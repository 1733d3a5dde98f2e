"""The `geoquad` command. Verbs import the library only when they run, so help is instant."""

import gc
from importlib import import_module

import click

from geoquad import __version__
from geoquad.cli._process import run

# Each is a command in a module of its own name.
VERBS = (
    "overlaps",
    "coverage",
    "flatten",
    "check",
    "resolve",
    "apportion",
    "overlay",
    "sjoin",
    "clip",
    "dissolve",
    "summarize",
    "buffer",
    "compare",
    "match",
    "near",
    "encounters",
    "convert",
    "info",
)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="geoquad")
def command() -> None:
    """What overlaps what, where, and by how much.

    Exit status: 0 when done, 1 when `check` finds faults, 2 on an error.
    """
    # Geometries and parsed JSON have no cycles, and the search for them would outlast making them.
    if gc.isenabled():
        gc.disable()
        click.get_current_context().call_on_close(gc.enable)


for verb in VERBS:
    command.add_command(getattr(import_module(f"geoquad.cli.{verb}"), verb))


def main() -> None:
    run(command)
