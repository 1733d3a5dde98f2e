"""GPX and KML keep a track's times, heights and readings."""

import pandas as pd
import pytest
import shapely

import geoquad
from tests.io.samples import load, save, zipped

TIMES = ["2022-05-01T08:00:00Z", "2022-05-01T10:04:00.5+02:00"]
POINTS = "".join(
    f'<trkpt lat="54" lon="{10 + k}"><ele>{10 + 10 * k}</ele><time>{time}</time><name>00{k}</name>'
    f"<extensions><power>{k}</power><tp:TrackPointExtension><tp:hr>{137 + k}</tp:hr>"
    "</tp:TrackPointExtension></extensions></trkpt>"
    for k, time in enumerate(TIMES)
)
GPX = f'<gpx version="1.1"><trk><name>1</name><trkseg/><trkseg>{POINTS}</trkseg></trk></gpx>'
TRACK = (
    f"<gx:Track><when>{TIMES[0]}</when><when>2022-05-01T08:01:00Z</when><when>{TIMES[1]}</when>"
    "<gx:coord>10 54 10</gx:coord><gx:coord/><gx:coord>11 54 20</gx:coord>"
    '<ExtendedData><SchemaData><gx:SimpleArrayData name="hr"><gx:value>137</gx:value><gx:value/>'
    "<gx:value>138</gx:value></gx:SimpleArrayData></SchemaData></ExtendedData></gx:Track>"
)
KML = (
    '<kml><Document><Schema><gx:SimpleArrayField name="hr" type="int"/></Schema>'
    f"<Placemark><name>ferry</name>{TRACK}</Placemark>"
    "<Placemark><Point><coordinates>1,2</coordinates></Point></Placemark></Document></kml>"
)
LINE = "(10 54 10, 11 54 20)"


def test_a_gpx_track_has_its_heights_and_its_points_their_extensions(tmp_path):
    path = save(tmp_path / "a.gpx", GPX)
    found = geoquad.read(path, layer="tracks").to_wkt()
    assert found.to_dict("records") == [{"name": "1", "geometry": f"MULTILINESTRING Z ({LINE})"}]
    found = geoquad.read(path, layer="track_points").to_wkt().iloc[1].to_dict()
    assert found == {
        **{"track_fid": 0, "track_seg_id": 1, "track_seg_point_id": 1, "ele": 20, "name": "001"},
        **{"time": pd.Timestamp(TIMES[1]), "power": 1, "tp_hr": 138, "geometry": "POINT (11 54)"},
    }


def test_a_gpx_point_with_no_height_leaves_the_others_theirs(tmp_path):
    path = save(tmp_path / "a.gpx", GPX.replace("<ele>10</ele>", ""))
    geoquad.convert(path, tmp_path / "a.geojson", layer="tracks")
    (track,) = load(tmp_path / "a.geojson")["features"]
    assert track["geometry"]["coordinates"] == [[[10, 54], [11, 54, 20]]]


def test_a_kml_track_is_a_line_with_its_times_and_readings(tmp_path):
    found = geoquad.read(save(tmp_path / "a.kml", KML)).to_wkt().iloc[0].to_dict()
    line = f"LINESTRING Z {LINE}"
    assert found == {"name": "ferry", "times": TIMES, "hr": [137, 138], "geometry": line}
    found = geoquad.read(tmp_path / "a.kml", layer="track_points")
    assert (found.hr.tolist(), found.geometry.z.tolist()) == ([137, 138], [10, 20])


def test_tracks_can_use_the_times(tmp_path):
    for path in (
        save(tmp_path / "a.gpx", GPX),
        save(tmp_path / "a.kml", KML),
        zipped(tmp_path / "a.kmz", {"doc.kml": KML}),
    ):
        found = geoquad.tracks(path, layer="track_points", id="track_fid", time="time")
        assert found.duration.tolist() == [240.5]


def test_times_that_do_not_pair_with_positions_are_refused(tmp_path):
    with pytest.raises(geoquad.ReadError, match="2 positions, but 3 of 'time'"):
        geoquad.read(save(tmp_path / "a.kml", KML.replace("<gx:coord/>", "")))


def test_a_kml_files_own_layer_has_the_files_name(tmp_path):
    archive = zipped(tmp_path / "all.zip", {"a.kml": KML, "b.kml": KML.replace(TRACK, "")})
    assert len(geoquad.read(archive, layer="a")) == len(geoquad.read(archive, layer="b")) == 2
    assert geoquad.read(archive, layer="a/track_points").geometry[0] == shapely.Point(10, 54, 10)
    geoquad.convert(
        save(tmp_path / "b.kml", KML.replace(TRACK, "")), tmp_path / "b.gpkg", layer="x"
    )
    assert len(geoquad.read(tmp_path / "b.gpkg", layer="x")) == 2
