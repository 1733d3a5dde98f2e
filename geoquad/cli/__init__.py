"""The `geoquad` command. Verbs import the library only when they run, so help is instant."""

import click

from geoquad import __version__
from geoquad.cli._process import run
from geoquad.cli.apportion import apportion
from geoquad.cli.check import check
from geoquad.cli.convert import convert
from geoquad.cli.coverage import coverage
from geoquad.cli.encounters import encounters
from geoquad.cli.flatten import flatten
from geoquad.cli.info import info
from geoquad.cli.near import near
from geoquad.cli.overlaps import overlaps
from geoquad.cli.overlay import overlay
from geoquad.cli.resolve import resolve


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="geoquad")
def command() -> None:
    """What overlaps what, where, and by how much.

    Exit status: 0 when done, 1 when `check` finds faults, 2 on an error.
    """


QUESTIONS = overlaps, coverage, flatten, check, resolve, apportion, overlay, near, encounters
for verb in (*QUESTIONS, convert, info):
    command.add_command(verb)


def main() -> None:
    run(command)
