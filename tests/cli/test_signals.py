import os
import signal
import subprocess
import sys

import pytest

from tests.conftest import ROOT

COMMAND = """
import importlib._bootstrap, signal, sys, time
import click
from geoquad.cli._process import run

def send():
    signal.raise_signal(int(sys.argv[2]))

def plainly():
    send()

def in_a_finalizer():
    type("Doomed", (), {"__del__": lambda self: send()})()

def in_an_import():
    def trace(frame, event, argument):
        if frame.f_code.co_name == "cb" and "importlib" in frame.f_code.co_filename:
            sys.setprofile(None)
            send()
    sys.setprofile(trace)
    import colorsys

def caught_by_a_library():
    try:
        send()
    except BaseException:
        pass

def turned_into_another_error():
    try:
        send()
    except BaseException as cause:
        raise ImportError("initialization failed") from cause

@click.command()
@click.argument("words", nargs=-1)
def command(words):
    try:
        globals()[words[0]]()
        for _ in range(int(words[2])):
            time.sleep(0.01)
        print("went on")
    finally:
        print("cleaned up")

run(command)
"""

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="sends signals")]


def outcome(where, number, steps=3000, **options):
    line = [sys.executable, "-c", COMMAND, where, str(int(number)), str(steps)]
    run = subprocess.run(line, capture_output=True, text=True, cwd=ROOT, **options)
    return run.returncode, run.stdout, run.stderr


@pytest.mark.parametrize(
    "where",
    [
        "plainly",
        "in_a_finalizer",
        "in_an_import",
        "caught_by_a_library",
        "turned_into_another_error",
    ],
)
def test_a_signal_stops_the_command_wherever_it_comes(where):
    assert outcome(where, signal.SIGINT) == (130, "cleaned up\n", "interrupted\n")
    assert outcome(where, signal.SIGTERM) == (143, "cleaned up\n", "")


def test_a_job_in_the_background_still_ignores_ctrl_c():
    def ignore():
        signal.signal(signal.SIGINT, signal.SIG_IGN)

    assert outcome("plainly", signal.SIGINT, 1, preexec_fn=ignore) == (
        0,
        "went on\ncleaned up\n",
        "",
    )
