"""Rules for every kernel."""

import ast
import subprocess
import sys

import pytest

import geoquad
from tests.both_ways import BothWays
from tests.conftest import ROOT


def marked(*marks):
    """The module and the syntax tree of each function with one of these decorators."""
    for path in sorted((ROOT / "geoquad").rglob("*.py")):
        for node in ast.parse(path.read_text(encoding="utf-8")).body:
            if set(marks) & {ast.unparse(each) for each in getattr(node, "decorator_list", ())}:
                yield ".".join(path.relative_to(ROOT).with_suffix("").parts), node


def test_no_kernel_takes_a_power_which_python_and_numba_round_differently():
    powers = [
        f"{module}.{function.name}"
        for module, function in marked("kernel", "lean_kernel", "helper")
        if any(isinstance(node, ast.Pow) for node in ast.walk(function))
    ]
    assert not powers, "use `square`"


@pytest.mark.slow
def test_every_kernel_gives_the_same_bits_as_python_and_compiled(monkeypatch):
    check = BothWays(seconds=0.1)
    check.patch(monkeypatch)
    geoquad.warm_up()
    assert not check.faults
    kernels = {f"{module}.{function.name}" for module, function in marked("kernel", "lean_kernel")}
    assert kernels == set(+check.agreed)


@pytest.mark.slow
def test_after_warm_up_no_kernel_is_left_to_compile():
    kernels = [(module, function.name) for module, function in marked("kernel", "lean_kernel")]
    script = f"""
import sys, geoquad
from importlib import import_module
def cold(prefix):
    found = [getattr(import_module(m), name) for m, name in {kernels} if m.startswith(prefix)]
    return [kernel.__name__ for kernel in found if not kernel.compiled.dispatcher.signatures]
geoquad.warm_up("collisions")
assert "pandas" not in sys.modules and not cold("geoquad.collision"), cold("geoquad.collision")
geoquad.warm_up()
assert not cold("geoquad"), cold("geoquad")
"""
    assert len(kernels) > 40
    subprocess.run([sys.executable, "-W", "error::UserWarning", "-c", script], check=True, cwd=ROOT)
