import pytest

import geoquad
from geoquad.layer.findings import Finding, Findings
from geoquad.options import Question, gather


def test_findings_from_batches_add_up():
    batches = [Finding("open ring", 0, 1, ["7"]), Finding("open ring", 0, 2, ["8", "9"])]
    with pytest.warns(geoquad.GeoquadWarning) as caught:
        Findings(batches, ["a (1) {x}.gpkg"], gather(Question("any"), {})).warn()
    (message,) = (str(each.message) for each in caught)
    assert message == "a (1) {x}.gpkg: closed the open rings of 3 features (7, 8, 9)."
