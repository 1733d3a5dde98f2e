"""The command as a process: what goes to standard error, and the exit status."""

import io
import logging
import os
import re
import signal
import sys
import warnings
from contextlib import suppress
from typing import NoReturn

import click

from geoquad.cli._signals import Stopped, stopping_on_signals
from geoquad.errors import GeoquadError

ERROR = 2
SIGNALLED = 128  # shells report a process that a signal ended as 128 + its number
SIGPIPE = 13
COMPLETE = "_GEOQUAD_COMPLETE"  # set by a shell that wants completions, as Click has it

log = logging.getLogger("geoquad")


def _show_warning(message: Warning | str, *details: object, **more: object) -> None:
    log.warning("warning: %s", message)


def _fail(message: str) -> int:
    for url in re.findall(r"\w+://[^\0]+", "\0".join(sys.argv[1:])):
        from geoquad.io.files.open import shown

        # Click quotes an argument that it cannot place, and a URL's query may be a credential.
        message = message.replace(url, shown(url))
    click.echo(f"error: {message}", err=True)
    return ERROR


def _status_of(command: click.Command) -> int:
    if instruction := os.environ.get(COMPLETE):
        from click.shell_completion import shell_complete

        return shell_complete(command, {}, "geoquad", COMPLETE, instruction)
    try:
        with stopping_on_signals(), command.make_context("geoquad", sys.argv[1:]) as context:
            command.invoke(context)
        sys.stdout.flush()
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.exceptions.NoArgsIsHelpError as bare:
        bare.show()
        return ERROR
    except click.UsageError as misuse:
        verb = misuse.ctx.command_path if misuse.ctx else "geoquad"
        return _fail(f"{misuse.format_message()} See `{verb} --help`.")
    except GeoquadError as error:
        return _fail(str(error))
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        return SIGNALLED + SIGPIPE
    except Stopped as stopped:
        number: int = stopped.args[0]
        if number == signal.SIGINT:
            # A thread that is compiling leaves its bar on the terminal's line.
            click.echo("\ninterrupted" if sys.stderr.isatty() else "interrupted", err=True)
        return SIGNALLED + number
    except MemoryError:
        return _fail("out of memory. Try fewer features at once, or --no-geometry.")
    except OSError as error:
        return _fail(str(error))
    except Exception as fault:
        log.debug("traceback", exc_info=True)
        return _fail(f"a fault in geoquad: {fault!r}. Run again with -v for a traceback to report.")
    return 0


def run(command: click.Command) -> NoReturn:
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):  # redirected on Windows, it has a code page
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.showwarning = _show_warning
    status = _status_of(command)
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    # Outputs are closed by now. A normal exit would free every geometry, one by one, and after
    # Ctrl-C it would pull libraries away from under threads that are still inside them.
    os._exit(status)
