"""What Numba cannot check for itself."""

import ast
import hashlib
import re
import subprocess
import sys

import pytest

from tests.conftest import ROOT

PACKAGE = ROOT / "geoquad"


def compiled(tree):
    return [
        node
        for node in tree.body
        if isinstance(node, ast.FunctionDef)
        and {"kernel", "lean_kernel", "helper"}
        & {ast.unparse(each) for each in node.decorator_list}
    ]


def borrowed(path):
    """The helpers, constants and tuples of other files that this file's kernels are built from."""
    found = set()

    def follow(home, names):
        tree = ast.parse(home.read_text(encoding="utf-8"))
        for node in tree.body:
            if isinstance(node, ast.ImportFrom) and node.module.startswith("geoquad."):
                used = {each.name for each in node.names} & names
                if used and node.module != "geoquad._arrays":
                    define(ROOT / f"{node.module.replace('.', '/')}.py", used)

    def define(home, names):
        for node in ast.parse(home.read_text(encoding="utf-8")).body:
            own = {getattr(node, "name", None)} | {
                x.id
                for t in getattr(node, "targets", ())
                for x in ast.walk(t)
                if isinstance(x, ast.Name)
            }
            if own & names and (text := ast.unparse(node)) not in found:
                found.add(text)
                inner = {x.id for x in ast.walk(node) if isinstance(x, ast.Name)}
                define(home, inner)
                follow(home, inner)

    kernels = compiled(ast.parse(path.read_text(encoding="utf-8")))
    follow(path, {x.id for node in kernels for x in ast.walk(node) if isinstance(x, ast.Name)})
    return sorted(found)


def stamps():
    """Each file of kernels, and the line that it must have."""
    for path in sorted(PACKAGE.rglob("*.py")):
        if re.search(r"^@(?:lean_)?kernel$", path.read_text(encoding="utf-8"), re.M):
            words = "".join(re.findall(r"[^\s()'\"]", "".join(borrowed(path))))
            digest = hashlib.sha256(words.encode()).hexdigest()[:8]
            yield path, f"# Built with other files' code, as of {digest}. See `_jit`."


def test_a_kernels_file_changes_whenever_what_it_borrows_does():
    """Else a clone that is updated would go on using kernels that it had cached before."""
    stale = {
        path.name: line for path, line in stamps() if line not in path.read_text(encoding="utf-8")
    }
    assert not stale, "run `python -m tests.test_kernels`"


@pytest.mark.slow
def test_after_warm_up_no_kernel_is_left_to_compile():
    kernels = [
        (".".join(path.relative_to(ROOT).with_suffix("").parts), name)
        for path, _ in stamps()
        for name in re.findall(
            r"^@(?:lean_)?kernel\ndef (\w+)", path.read_text(encoding="utf-8"), re.M
        )
    ]
    script = f"""
import importlib, sys, geoquad
def cold(prefix):
    modules = [(importlib.import_module(m), name) for m, name in {kernels} if m.startswith(prefix)]
    return [name for module, name in modules if not getattr(module, name).signatures]
geoquad.warm_up("collisions")
assert "pandas" not in sys.modules and not cold("geoquad.collision"), cold("geoquad.collision")
geoquad.warm_up()
assert not cold("geoquad"), cold("geoquad")
"""
    assert len(kernels) > 40
    subprocess.run([sys.executable, "-W", "error::UserWarning", "-c", script], check=True, cwd=ROOT)


if __name__ == "__main__":
    for path, line in stamps():
        text = re.sub(r"\n+# Built with other files' code.*", "", path.read_text(encoding="utf-8"))
        if line not in path.read_text(encoding="utf-8"):
            path.write_text(f"{text}\n\n{line}\n", encoding="utf-8")
