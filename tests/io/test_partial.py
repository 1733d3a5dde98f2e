"""A download that says that it is partial is read with a warning, and is no source of figures."""

import pytest

import geoquad
from tests.io.formats.test_gml import LABEL, gml
from tests.io.samples import collection, feature, plots, point, save, warnings_allowed

WELL = feature(point(7.1, 47.6))
ESRI = {
    "geometryType": "esriGeometryPoint",
    "spatialReference": {"wkid": 4326},
    "features": [{"attributes": {"n": 1}, "geometry": {"x": 7.1, "y": 47.6}}],
}
FG = collection(feature(place=point(7.1, 47.6)), coordRefSys="[OGC:CRS84]")
NEXT = [{"rel": "next", "href": "items?offset=1"}]
GML_WELL = LABEL.replace("28992", "4326").replace("5 5", "47.6 7.1")
PARTIAL = {
    "arcgis.geojson": collection(WELL, exceededTransferLimit=True),
    "arcgis_online.geojson": collection(WELL) | {"properties": {"exceededTransferLimit": True}},
    "arcgis.geojsonl": collection(WELL, exceededTransferLimit=True),
    "esri.json": ESRI | {"exceededTransferLimit": True},
    "wfs.geojson": collection(WELL) | {"numberMatched": 9, "numberReturned": 1},
    "api.geojson": collection(WELL, links=NEXT),
    "fg.json": FG | {"numberMatched": 9, "numberReturned": 1},
    "wfs.gml": gml(GML_WELL, attributes='numberMatched="9" numberReturned="1"'),
    "next.gml": gml(GML_WELL, attributes='numberMatched="unknown" next="wfs?startIndex=1"'),
}
WHOLE = {
    "arcgis.geojson": collection(WELL, exceededTransferLimit=False),
    "esri.json": ESRI,
    "api.geojson": collection(WELL, numberMatched=1, numberReturned=1, links=NEXT),
    "filtered.geojson": collection(WELL, numberMatched=9, numberReturned=9),
    "wfs.gml": gml(GML_WELL, attributes='numberMatched="unknown" numberReturned="1"'),
}


def count(source):
    return geoquad.summarize(plots(), source).feature_count.sum()


@pytest.mark.parametrize("name", PARTIAL)
def test_an_analysis_refuses_it_and_the_cures_work(tmp_path, name):
    path = save(tmp_path / name, PARTIAL[name])
    with pytest.raises(geoquad.ReadError, match=r"partial download.*\.gpkg.*geoquad\.read"):
        count(path)
    with pytest.warns(geoquad.GeoquadWarning, match="partial download"):
        frame = geoquad.read(path)
    with warnings_allowed() as caught:
        geoquad.convert(path, tmp_path / "part.gpkg")
    assert "partial download" in str(caught[0].message)
    assert count(frame) == count(tmp_path / "part.gpkg") == 1


@pytest.mark.parametrize("name", WHOLE)
def test_a_whole_answer_passes(tmp_path, name):
    assert count(save(tmp_path / name, WHOLE[name])) == 1


@pytest.mark.parametrize("suffix", ["gpkg", "geojson"])
def test_merged_pages_are_whole(tmp_path, suffix):
    (pages := tmp_path / "pages").mkdir()
    for name in "ab":
        save(pages / f"{name}.json", collection(WELL, numberMatched=2, numberReturned=1))
    with warnings_allowed():
        geoquad.convert(pages, tmp_path / f"all.{suffix}")
    assert count(tmp_path / f"all.{suffix}") == 2
