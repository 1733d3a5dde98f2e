"""What GDAL alone would drop from GML, or retype."""

import pytest
import shapely

import geoquad
from tests.io.samples import save

CRS = 'srsName="urn:ogc:def:crs:EPSG::28992"'
SQUARE = (
    f'<gml:Polygon gml:id="g" {CRS}><gml:exterior><gml:LinearRing><gml:posList>'
    "0 0 10 0 10 10 0 10 0 0</gml:posList></gml:LinearRing></gml:exterior></gml:Polygon>"
)
POINT = f"<gml:Point {CRS}><gml:pos>5 5</gml:pos></gml:Point>"
OUTLINE, LABEL = f"<a:outline>{SQUARE}</a:outline>", f"<a:label>{POINT}</a:label>"


def gml(*features, attributes=""):
    members = "".join(
        f'<wfs:member><a:P gml:id="p{k}">{x}</a:P></wfs:member>' for k, x in enumerate(features)
    )
    return (
        '<wfs:FeatureCollection xmlns:wfs="http://www.opengis.net/wfs/2.0" xmlns:a="urn:a" '
        'xmlns:gml="http://www.opengis.net/gml/3.2" xmlns:xlink="http://www.w3.org/1999/xlink" '
        f"{attributes}>{members}</wfs:FeatureCollection>"
    )


@pytest.fixture
def read(tmp_path):
    return lambda *features: geoquad.read(save(tmp_path / "a.gml", gml(*features)))


@pytest.mark.parametrize(
    "both",
    [OUTLINE + LABEL, LABEL + OUTLINE, f"{OUTLINE}<a:sign><a:Sign>{LABEL}</a:Sign></a:sign>"],
)
def test_a_feature_with_two_geometries_loses_neither(read, both):
    with pytest.warns(geoquad.GeoquadWarning, match="second geometry 'label'"):
        found = read(both, OUTLINE, both.replace(OUTLINE, ""))
    assert found.geom_type.tolist() == ["Polygon", "Polygon", "Point"] and found.crs == 28992
    assert found.label.dropna().to_dict() == {0: "POINT (5 5)"}


def test_two_geometries_in_latitude_and_longitude_are_both_turned_round(read):
    both = (OUTLINE + LABEL).replace("28992", "4258").replace("10 0 10 10 0 10", "50 0 50 9 0 9")
    with pytest.warns(geoquad.GeoquadWarning, match="second geometry"):
        found = read(both.replace("5 5", "40 5"))
    assert (found.total_bounds.tolist(), found.label[0]) == ([0, 0, 9, 50], "POINT (5 40)")


def test_a_property_that_is_repeated_is_refused(read):
    with pytest.raises(geoquad.ReadError, match="'p0' repeats"):
        read(LABEL * 2)


def test_a_link_to_a_geometry_is_followed_within_the_file_alone(read):
    link = '<a:outline xlink:href="#g"/><a:owner xlink:href="people.gml#7"/><a:né>é &lt;</a:né>'
    found = read(link, OUTLINE)
    assert (found.area.tolist(), found["né"][0]) == ([100, 100], "é <")
    with pytest.raises(geoquad.ReadError, match=r"'b\.gml#g', which is not in the file"):
        read(OUTLINE, '<a:outline xlink:href="b.gml#g"/>')


def test_links_that_multiply_or_go_round_are_refused(read):
    def holding(name, target):
        member = f'<gml:geometryMember xlink:href="#{target}"/>'
        return f'<a:g><gml:MultiGeometry gml:id="{name}">{member * 2}</gml:MultiGeometry></a:g>'

    with pytest.raises(geoquad.ReadError, match="limit"):
        read(OUTLINE, holding("g0", "g"), *(holding(f"g{k + 1}", f"g{k}") for k in range(40)))
    with pytest.raises(geoquad.ReadError, match="limit"):
        read(holding("g", "g"))


def test_codes_stay_text_without_a_schema(read):
    values = {"lot": "12E3", "tel": "+3112345", "long": "1" * 21, "n": "12", "x": "1.5e3"}
    cells = "".join(f"<a:{name}>{text}</a:{name}>" for name, text in values.items())
    found = read(f"{LABEL}{cells}<a:parts>1E2</a:parts><a:parts>3</a:parts>").iloc[0]
    assert found[list(values)].to_dict() == values | {"n": 12, "x": 1500}
    assert (found.parts, found.geometry) == (["1E2", "3"], shapely.Point(5, 5))
