import re

import nbformat
import pytest
from nbclient import NotebookClient

from tests.conftest import ROOT

FOLDER = ROOT / "notebooks"
NAMES = ["1_tour", "2_quadtree", "3_cleaning_parcels", "4_encounters", "5_rasters"]


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def pictures(notebook):
    return sum("image/png" in output.get("data", {}) for output in outputs(notebook))


def test_no_notebook_is_left_untested():
    assert sorted(path.stem for path in FOLDER.glob("*.ipynb")) == NAMES


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.slow
def test_a_notebook_runs_and_is_committed_with_its_pictures(name, monkeypatch):
    notebook = nbformat.read(FOLDER / f"{name}.ipynb", as_version=4)
    committed = pictures(notebook)
    for output in outputs(notebook):
        assert output.get("name") != "stderr", "a warning or a progress bar in an output"
        words = output.get("text", "") + output.get("data", {}).get("text/plain", "")
        assert not re.search(r"(^|\s)/\w+/|://", words), "a path or an address in an output"

    monkeypatch.delenv("MPLBACKEND", raising=False)  # the kernel's own backend makes the pictures
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": FOLDER}}).execute()
    assert pictures(notebook) == committed >= 2
