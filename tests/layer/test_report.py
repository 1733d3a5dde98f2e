import pytest

import geoquad
from geoquad.io.tally import Count
from geoquad.layer.report import Report
from geoquad.options import Question


def test_faults_from_batches_add_up():
    whole = Report()
    for count in Count(1, ["7"]), Count(2, ["8", "9"]):
        batch = Report()
        batch.faults.count(("open ring", 0), count)
        whole.merge(batch)
    with pytest.warns(geoquad.GeoquadWarning) as caught:
        whole.warn(["a (1) {x}.gpkg"], Question("any"))
    (message,) = (str(each.message) for each in caught)
    assert message == "a (1) {x}.gpkg: closed the open rings of 3 features (7, 8, 9)."
