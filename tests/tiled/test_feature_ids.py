import pytest

import geoquad
import geoquad.tiled
from tests.analysis.test_feature_ids import POND, ids_in, zones  # noqa: F401


@pytest.mark.slow
def test_ids_stay_ids_in_tiles(tmp_path, zones, client):  # noqa: F811
    for given in zones, geoquad.read(zones):
        how = {"client": client, "overwrite": True, "columns": ["name"]}
        geoquad.tiled.coverage(given, POND, output=tmp_path / "b.parquet", **how)
        assert sorted(ids_in(tmp_path / "b.parquet")) == [3, 7]
