"""GeoTIFFs as users save them."""

import numpy as np
import pytest
import rasterio
import shapely
from rasterio import Affine

import geoquad
from geoquad import CRSError, OptionError, ReadError
from geoquad.io.raster.cells import Cells
from tests.rasters import placed, save

VALUES = np.array([[1, 2, 3], [4, 5, 6]], "u1")
ZONE = placed([shapely.box(0, 0, 3, 2)])


def count_and_sum(raster, zone=ZONE, **options):
    found = geoquad.summarize(zone, raster, sum="band_1", **options)
    return found.feature_count[0], found.band_1_sum[0]


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "i4", "u8", "f4", "f8"])
def test_nodata_is_no_feature_and_codes_keep_their_type(tmp_path, dtype):
    values = VALUES.astype(dtype) - (4 if dtype[0] == "i" else 0)
    path = save(tmp_path / "a.tif", values, nodata=values[0, 1])
    found = geoquad.coverage(ZONE, path, by="band_1", arrow=True)["band_1"].to_numpy()
    assert found.dtype == dtype and found.tolist() == np.delete(values, 1).tolist()


def test_nan_is_no_feature_though_no_nodata_is_stated(tmp_path):
    assert count_and_sum(save(tmp_path / "a.tif", np.where(VALUES == 2, np.nan, VALUES))) == (5, 19)


@pytest.mark.parametrize("internal", [True, False])
def test_a_mask_counts_beside_nodata(tmp_path, internal):
    path = save(tmp_path / "a.tif", VALUES, nodata=1)
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=internal), rasterio.open(path, "r+") as file:
        file.write_mask(VALUES != 6)
    assert (tmp_path / "a.tif.msk").exists() != internal
    assert count_and_sum(path) == (4, 14)


def test_an_alpha_band_is_a_mask(tmp_path):
    bands = [VALUES, VALUES, VALUES, np.uint8(255) * (VALUES > 1)]
    assert count_and_sum(save(tmp_path / "a.tif", bands, photometric="RGB", alpha="YES")) == (5, 20)


def test_scale_and_offset_are_applied_after_nodata(tmp_path):
    with rasterio.open(path := save(tmp_path / "a.tif", VALUES, nodata=6), "r+") as file:
        file.scales, file.offsets = [0.5], [5]
    assert count_and_sum(path) == (5, 32.5)
    assert geoquad.coverage(ZONE, path, by="band_1").band_1.tolist() == [5.5, 6, 6.5, 7, 7.5]


@pytest.mark.parametrize("encoding", ["ascii", "utf-8-sig", "utf-16"])
def test_a_place_and_a_crs_may_be_in_sidecars(tmp_path, encoding):
    path = save(tmp_path / "a.tif", VALUES, profile="BASELINE")
    assert count_and_sum(path) == (6, 21)
    (tmp_path / "a.tif.aux.xml").unlink()
    with pytest.raises(CRSError, match=r"a.tif: it does not say where its cells lie.*\.tfw"):
        count_and_sum(path)
    (tmp_path / "a.TFW").write_text("30\n0\n0\n-30\n500015\n4999985\n", encoding)
    with pytest.raises(CRSError, match=r"a.tif has no CRS.*--crs"):
        count_and_sum(path)
    assert count_and_sum(path, crs=32633) == (6, 21)
    (tmp_path / "a.prj").write_text(ZONE.crs.to_wkt("WKT1_ESRI"), encoding)
    assert count_and_sum(path) == (6, 21)


def test_an_open_dataset_serves_and_stays_open(tmp_path):
    path = save(tmp_path / "a.tif", VALUES)
    with rasterio.MemoryFile(path.read_bytes()) as memory:
        for opened in rasterio.open(path), memory.open():
            with opened as dataset:
                assert count_and_sum(dataset) == (6, 21) and not dataset.closed


def test_a_scan_chooses_cells(tmp_path):
    path = save(tmp_path / "a.tif", VALUES)
    assert count_and_sum(geoquad.scan(path, where="band_1 > 4")) == (2, 11)
    box = 500_040, 4_999_900, 500_050, 5_000_000
    assert count_and_sum(geoquad.scan(path, bbox=box)) == (2, 7)


def test_only_the_blocks_that_zones_meet_are_read_and_each_once(tmp_path, monkeypatch):
    path = save(
        tmp_path / "a.tif", np.ones((96, 96), "u1"), tiled=True, blockxsize=16, blockysize=16
    )
    times, read = np.zeros((96, 96), int), Cells._read

    def counting(self, band, part):
        times[part.row : part.row + part.height, part.column : part.column + part.width] += 1
        return read(self, band, part)

    monkeypatch.setattr(Cells, "_read", counting)
    zones = placed(shapely.box([1, 2, 70], [1, 2, 90], [9, 20, 71], [9, 9, 95]))
    assert geoquad.summarize(zones, path).feature_count.tolist() == [64, 126, 5]
    assert times.max() == 1
    assert np.argwhere(times.reshape(6, 16, 6, 16).any(axis=(1, 3))).tolist() == [
        [0, 0],
        [0, 1],
        [5, 4],
    ]


@pytest.mark.parametrize("length", [6, 100, 3000])
def test_a_file_that_is_cut_short_is_an_error(tmp_path, length):
    values = np.random.default_rng(0).random((40, 40))
    path = save(tmp_path / "a.tif", values, compress="deflate")
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(ReadError, match=r"a.tif: it is damaged or cut short") as caught:
        count_and_sum(path, placed([shapely.box(0, 0, 40, 40)]))
    assert "geoquad-" not in str(caught.value)


def test_a_band_that_is_not_there_is_an_error(tmp_path):
    path = save(tmp_path / "a.tif", VALUES)
    calls = [
        lambda: geoquad.coverage(ZONE, path, by="band_2"),
        lambda: geoquad.summarize(ZONE, path, mean="band_2"),
        lambda: geoquad.apportion(
            ZONE.assign(n=1), ZONE, extensive="n", weights=path, weight_column="band_2"
        ),
    ]
    for call in calls:
        with pytest.raises(OptionError, match=r"a.tif has no column 'band_2'.*: band_1\."):
            call()


def test_any_other_use_names_the_three_that_there_are(tmp_path):
    path = save(tmp_path / "a.tif", VALUES)
    calls = [
        geoquad.read,
        geoquad.prepare,
        lambda raster: geoquad.overlaps(ZONE, raster),
        lambda raster: geoquad.coverage(raster, ZONE),
        lambda raster: geoquad.summarize(ZONE, [path, path]),
    ]
    with rasterio.open(path) as dataset:
        for call in calls:
            for raster in path, dataset:
                with pytest.raises(ReadError, match=r"coverage.*summarize.*apportion"):
                    call(raster)


def test_no_file_is_followed_to_another(tmp_path):
    save(tmp_path / "other.tif", np.zeros_like(VALUES))
    virtual = (
        '<VRTDataset rasterXSize="3" rasterYSize="2"><Metadata>'
        '<MDI key="INTERNAL_MASK_FLAGS_1">2</MDI></Metadata>'
        '<VRTRasterBand dataType="Byte" band="1">'
        f"<SimpleSource><SourceFilename>{tmp_path / 'other.tif'}</SourceFilename></SimpleSource>"
        "</VRTRasterBand></VRTDataset>"
    )
    (disguised := tmp_path / "b.tif").write_text(virtual)
    with pytest.raises(ReadError, match=r"b\.tif"):
        count_and_sum(disguised)
    with rasterio.open(disguised) as dataset, pytest.raises(ReadError, match="only GeoTIFF"):
        count_and_sum(dataset)
    (tmp_path / "a.tif.msk").write_text(virtual)
    with pytest.raises(ReadError, match=r"a\.tif\.msk, is not a TIFF"):
        count_and_sum(save(tmp_path / "a.tif", VALUES))


def test_cells_with_no_area_are_an_error(tmp_path):
    with pytest.raises(ReadError, match="no area"):
        count_and_sum(save(tmp_path / "a.tif", VALUES, Affine(1, 1, 0, 1, 1, 0)))


def test_the_command_takes_a_raster_and_draws_the_result(tmp_path, command):
    save(tmp_path / "a.tif", VALUES)
    ZONE.to_parquet(tmp_path / "zone.parquet")
    run = command("coverage", "zone.parquet", "a.tif", "--by", "band_1", "--report", "map.html")
    assert run.returncode == 0, run.stderr
    assert [line.split(",")[:2] for line in run.stdout.split()[1:3]] == [
        ["1", "900.0"],
        ["2", "900.0"],
    ]
    assert (tmp_path / "map.html").exists()


@pytest.mark.parametrize(
    ("values", "scale", "offset", "names"),
    [
        (np.array([[3, 7]], "u1"), 0.1, 0, ["0.3", "0.7"]),
        (np.array([[3, 7]], "f4"), 0.1, 0, ["0.3", "0.7"]),
        (np.array([[27345, 27385]], "u2"), 0.01, -273.15, ["0.3", "0.7"]),
        (np.array([[0.3, 0.7]], "f4"), 1, 0, ["0.3", "0.7"]),
        (np.array([[0, 1]], "u1"), 1 / 3, 0, ["0", str(1 / 3)]),
    ],
)
def test_decimal_values_are_chosen_and_named_as_typed(tmp_path, values, scale, offset, names):
    path = save(tmp_path / "a.tif", values)
    with rasterio.open(path, "r+") as file:
        file.scales, file.offsets = [scale], [offset]
    assert count_and_sum(geoquad.scan(path, where="band_1 > 0.3"))[0] == 1
    wide = geoquad.coverage(ZONE, path, by="band_1", wide=True)
    assert wide.columns[-2:].tolist() == [f"covered_share_{name}" for name in names]
