"""GeoParquet behind a URL, from a server on this machine's loopback address."""

import re
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fsspec
import geopandas
import numpy as np
import pyarrow.fs
import pytest
import shapely
from geopandas.testing import assert_geodataframe_equal

import geoquad
from geoquad import GeoquadWarning, ReadError
from tests.io.test_scan import partitioned, strip

SECRET = "sig=s3cr3t%2F%7E"
IN_A_BUCKET = "/bucket/a.parquet"
RANDOM = np.random.default_rng(0).random((2, 40_000))
POINTS = shapely.points(np.arange(40_000) + RANDOM[0], RANDOM[1])


class Handler(BaseHTTPRequestHandler):
    """As an object store with a signed URL, which is good for GET alone."""

    def do_HEAD(self):
        self.send_response(200 if self.path == IN_A_BUCKET else 403)
        self.send_header("Content-Length", str(len(self.server.content)))
        self.end_headers()

    def do_GET(self):
        server, content = self.server, self.server.content
        server.requests += 1
        if self.path != IN_A_BUCKET and not self.path.endswith(f"?{SECRET}"):
            return self.send_error(403)
        span = server.has_ranges and re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")
        body = content[int(span[1]) : int(span[2]) + 1] if span else content
        self.send_response(206 if span else 200)
        self.send_header("Content-Length", str(len(body)))
        if span:
            self.send_header("Content-Range", f"bytes {span[1]}-{span[2]}/{len(content)}")
        self.end_headers()
        if span and int(span[1]) < len(content) // 2 and server.drops:
            server.drops, body = server.drops - 1, body[: len(body) // 2]
        server.sent += len(body) if span else 0
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr("geoquad.io.remote.PAUSES", (0, 0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    frame = geopandas.GeoDataFrame({"n": range(len(POINTS))}, geometry=POINTS, crs=2154)
    frame.to_parquet(tmp_path / "a.parquet", row_group_size=2000, write_covering_bbox=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as found:
        found.content, found.frame = (tmp_path / "a.parquet").read_bytes(), frame
        found.sent, found.requests, found.drops, found.has_ranges = 0, 0, 0, True
        found.url = f"http://127.0.0.1:{found.server_port}/a.parquet?{SECRET}"
        found.handle_error = lambda *_: None  # a client that has the size hangs up
        threading.Thread(target=found.serve_forever, args=[0.01], daemon=True).start()
        yield found
        found.shutdown()


def test_only_the_needed_ranges_are_fetched(server):
    source = geoquad.scan(server.url, bbox=(5000, 0, 5100, 1))
    assert not server.requests
    assert_geodataframe_equal(geoquad.read(source), server.frame[5000:5100], check_index_type=False)
    assert server.sent < len(server.content) / 10


def test_a_bucket_is_read_in_ranges_too(server, monkeypatch):
    # With no region or keys, the client would ask the cloud's metadata address for them.
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    query = f"endpoint_override=127.0.0.1:{server.server_port}&scheme=http&region=us-east-1"
    source = geoquad.scan(f"s3://dummy:dummy@bucket/a.parquet?{query}", where="n = 7")
    assert source.name == "s3://bucket/a.parquet"
    assert geoquad.read(source).geometry.tolist() == [POINTS[7]]
    assert server.sent < len(server.content) / 10


def test_a_dropped_connection_is_tried_again(server):
    server.drops = 3
    assert_geodataframe_equal(geoquad.read(geoquad.scan(server.url)), server.frame)
    assert not server.drops


@pytest.mark.parametrize(
    ("change", "ending", "cause"),
    [
        ({"drops": 99}, "", "could not be fetched in 4 tries"),
        ({"has_ranges": False}, "", "does not send parts"),
        ({"content": b"<html>Sign in</html>"}, "", "damaged or cut short"),
        ({}, "x", "answers 403"),
    ],
)
def test_a_failure_leaves_no_output_and_shows_no_query(server, tmp_path, change, ending, cause):
    vars(server).update(change)
    with pytest.raises(
        ReadError, match=rf"^http://127.0.0.1:\d+/a\.parquet: [^:]*{cause}"
    ) as caught:
        geoquad.convert(geoquad.scan(server.url + ending), tmp_path / "out.parquet")
    assert "s3cr3t" not in "".join(traceback.format_exception(caught.value))
    assert [each.name for each in tmp_path.iterdir()] == ["a.parquet"]


def test_no_warning_name_or_column_shows_the_query(server, tmp_path):
    source = geoquad.scan([server.url], where="n < 2")
    geoquad.convert(source, tmp_path / "out.parquet")
    with pytest.warns(GeoquadWarning, match="no feature meets") as caught:
        geoquad.read(one := geoquad.scan(server.url, bbox=(-9, -9, -8, -8)))
    shown = caught[0].message, one, one.fragments, geoquad.read(tmp_path / "out.parquet").to_csv()
    assert "s3cr3t" not in str(shown) and "a.parquet" in shown[-1]


def test_a_plain_string_is_never_fetched(server, tmp_path):
    for call in (
        geoquad.read,
        geoquad.overlaps,
        lambda x: geoquad.convert([x], tmp_path / "a.csv"),
    ):
        with pytest.raises(ReadError, match="only local files") as caught:
            call(server.url)
        assert "s3cr3t" not in str(caught.value)
    assert not server.requests


@pytest.mark.parametrize("files", [pyarrow.fs.LocalFileSystem(), fsspec.filesystem("file")])
def test_a_folder_of_partitions_in_a_filesystem_is_one_layer(tmp_path, files):
    frame = strip().assign(city=np.repeat(["Agen", "Brest"], 20))
    partitioned(tmp_path / "in", frame)
    (tmp_path / "in" / "_SUCCESS").touch()
    found = geoquad.read(geoquad.scan(tmp_path / "in", filesystem=files, where="city > 'B'"))
    assert_geodataframe_equal(found, frame[20:], check_like=True, check_index_type=False)
