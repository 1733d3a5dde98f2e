"""The `geoquad` command. Verbs import the library only when they run, so help is instant."""

import click

from geoquad import __version__
from geoquad.cli._process import run
from geoquad.cli.convert import convert
from geoquad.cli.info import info
from geoquad.cli.overlaps import overlaps


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="geoquad")
def command() -> None:
    """What overlaps what, where, and by how much.

    Exit status: 0 when done, 1 when `check` finds faults, 2 on an error.
    """


command.add_command(convert)
command.add_command(info)
command.add_command(overlaps)


def main() -> None:
    run(command)
