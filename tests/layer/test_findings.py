import pytest

import geoquad
from geoquad.layer.findings import Finding, Findings
from geoquad.options import Question, gather


def test_findings_from_batches_add_up():
    batches = [Finding("bent", 0, 1, ["7"], 900.0), Finding("bent", 0, 2, ["8", "9"], 1200.0)]
    with pytest.warns(geoquad.GeoquadWarning) as caught:
        Findings(batches, ["a (1) {x}.gpkg"], None, gather(Question("any"), {})).warn()
    (message,) = (str(each.message) for each in caught)
    assert message.startswith(
        "a (1) {x}.gpkg: long edges of 3 features (7, 8, 9) stray by up to 1,200 m"
    )
