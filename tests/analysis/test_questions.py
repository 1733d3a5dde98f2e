"""coverage, flatten, check, resolve and apportion, against one union of everything."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import geoquad
from geoquad.engine.faces import decompose
from tests import shapes
from tests.analysis.test_overlaps_cases import turned_plots
from tests.oracle import as_drawn, quietly, series

BOW_TIE = "POLYGON ((20 0, 24 4, 24 0, 20 4, 20 0))"


def turned(rng):
    """Plots, halves and shifted plots whose sides coincide but for the last digit."""
    degrees = rng.integers(1, 90)
    along = 7 * np.cos(np.radians(degrees)), 7 * np.sin(np.radians(degrees))
    pool = np.concatenate(
        [*turned_plots(degrees, columns=4, rows=4), turned_plots(degrees, along, 4, 4)[0]]
    )
    return list(shapely.transform(rng.permutation(pool)[:30], lambda xy: xy / 4))


KINDS = [*shapes.POLYGONS, turned]


def union(geometries):
    """On a grid, where GEOS is robust."""
    return shapely.union_all(np.asarray(geometries), grid_size=1e-8)


def common(geometries, other):
    return shapely.intersection(np.asarray(geometries), other, grid_size=1e-8)


@pytest.fixture(params=["whole groups", "split groups"])
def tiling(request, monkeypatch):
    if request.param == "split groups":
        for name in "TILE", "LARGEST_GROUP", "SPLIT_TILE":
            monkeypatch.setattr(decompose, name, 60)


def layers(kind):
    return [shapes.layer(kind, seed, offset) for seed, offset in enumerate([0, 0, 1e5])]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_flattened_pieces_tile_the_layer_and_name_their_features(kind, tiling):
    for layer in layers(kind):
        pieces = geoquad.flatten(layer)
        assert len(geoquad.overlaps(pieces, invalid="raise")) == 0
        assert pieces["area"].sum() == pytest.approx(union(layer).area)
        assert (pieces["area"] * pieces["count"]).sum() == pytest.approx(layer.area.sum())
        by_feature = pd.DataFrame(pieces).explode("ids").groupby("ids")["area"].sum()
        assert by_feature.tolist() == pytest.approx(layer.area.tolist(), rel=1e-6)
        large = pieces[pieces["area"] > 1e-4]
        inside = shapely.contains(
            layer.to_numpy(), large.representative_point().to_numpy()[:, None]
        )
        assert large.ids.tolist() == [tuple(np.flatnonzero(row)) for row in inside]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_resolve_leaves_no_overlap_and_the_same_ground(kind, tiling):
    for layer, priority in zip(layers(kind), ["first", "smaller", "rank"], strict=True):
        frame = gpd.GeoDataFrame({"rank": np.arange(len(layer)) % 5}, geometry=layer)
        result = quietly(geoquad.resolve, frame, priority=priority)
        assert len(geoquad.overlaps(result, invalid="raise")) == 0
        assert result["rank"].equals(frame["rank"])
        keys = {"first": layer.index, "smaller": layer.area.round(6), "rank": -frame["rank"]}[
            priority
        ]
        order = np.argsort(np.asarray(keys), kind="stable")
        grown = np.diff([0] + [union(layer[order[: k + 1]]).area for k in range(len(order))])
        assert result.area[order].tolist() == pytest.approx(grown.tolist(), abs=1e-5)
        assert (result.area + result.removed_area).tolist() == pytest.approx(
            layer.area.tolist(), rel=1e-6
        )
        spared = result.removed_area == 0
        assert spared.any() and result.geometry[spared].to_wkb().equals(layer[spared].to_wkb())


@pytest.mark.parametrize("kind", KINDS)
def test_coverage_counts_ground_once(kind, tiling):
    zones, cover = shapes.layer(kind, 0), shapes.layer(kind, 1)
    table = geoquad.coverage(zones, cover)
    assert table.covered_area.tolist() == pytest.approx(
        shapely.area(common(zones, union(cover))).tolist(), abs=1e-5
    )
    assert table.covered_share.between(0, 1).all() and table.geometry.equals(
        zones.rename("geometry")
    )

    classed = gpd.GeoDataFrame({"kind": np.arange(len(cover)) % 3}, geometry=cover)
    table = geoquad.coverage(zones, classed, by="kind")
    assert table.index.unique().equals(zones.index)
    for name, group in classed.groupby("kind"):
        got = table.covered_area[table.kind.isin([name])].reindex(zones.index, fill_value=0)
        assert got.tolist() == pytest.approx(
            shapely.area(common(zones, union(group.geometry))).tolist(), abs=1e-5
        )


@pytest.mark.parametrize("kind", [shapes.blocks, shapes.blobs])
def test_lines_are_zones_too(kind):
    zones = shapes.layer(shapes.everything, 0)
    zones, cover = zones[zones.geom_type != "Point"][:-3], shapes.layer(kind, 1)
    table = geoquad.coverage(zones, cover)
    lines = (zones.area == 0).to_numpy()
    expected = shapely.intersection(zones.to_numpy(), shapely.union_all(cover.to_numpy()))
    lengths = [as_drawn(zone, cover.union_all()) for zone in zones]
    assert table.covered_length.tolist() == pytest.approx((lengths * lines).tolist())
    assert table.covered_area.tolist() == pytest.approx(shapely.area(expected).tolist())
    assert table.covered_share.max() <= 1


def test_every_zone_is_kept_with_its_label_and_attributes():
    zones = gpd.GeoDataFrame(
        {"kind": list("abc")}, [7, 7, 3], geometry=series((0, 0, 2, 1), None, (5, 5, 6, 6)).array
    )
    cover = gpd.GeoDataFrame({"kind": [2**53 + 1, 4]}, geometry=series((0, 0, 1, 1), (0, 0, 2, 2)))
    with pytest.warns(geoquad.GeoquadWarning, match="keeps 'kind' as 'kind_original'"):
        table = geoquad.coverage(zones, cover, by="kind")
    assert table.index.tolist() == [7, 7, 7, 3] and table.kind_original.tolist() == list("aabc")
    assert table.kind.tolist() == [4, 2**53 + 1, pd.NA, pd.NA]
    assert table.covered_share.tolist() == pytest.approx([1, 0.5, np.nan, 0], nan_ok=True)


@pytest.mark.parametrize("kind", [shapes.blobs, shapes.blocks, shapes.spikes])
@pytest.mark.slow
def test_gaps_are_the_holes_of_the_union_that_no_one_feature_draws(kind):
    total = 0
    for seed in range(8):
        layer = shapes.layer(kind, seed)
        layer = layer[layer.area < layer.area.quantile(0.8)]
        ground = shapely.union_all(layer.to_numpy())
        holes = shapely.get_parts(shapely.box(-99, -99, 99, 99).difference(ground))
        holes = [
            h
            for h in holes
            if h.bounds[0] > -99 and not layer.boundary.buffer(1e-9).covers(h.exterior).any()
        ]
        gaps = geoquad.check(layer, sliver_width=0).query("problem == 'gap'")
        assert sorted(gaps["area"]) == pytest.approx(sorted(shapely.area(holes)))
        total += len(holes)
    assert total


@pytest.mark.parametrize("origin", [(0, 0), (500_000, 5_500_000)])
@pytest.mark.slow
def test_a_missing_plot_is_found_among_cracks_and_t_junctions(origin):
    for degrees in range(0, 90, 3):
        plots, halves = turned_plots(degrees, origin)
        plots[14] = halves[14]
        faults = geoquad.check(gpd.GeoSeries(plots))
        assert faults.problem.tolist() == ["gap"] and {faults.left_id[0], faults.right_id[0]} == {
            8,
            14,
        }
        assert (faults["area"][0], faults.width[0]) == pytest.approx((300, 7.5))


def test_check_names_each_kind_of_fault_and_its_place():
    layer = series(
        *[(0, 0, 4, 4), (0, 0, 4, 4), (6, 0, 9, 4), (7, 1, 8, 2)],
        *[(10, 0, 13, 4), (11, 0, 15, 4), (14.9, 0, 18, 4)],
        *[BOW_TIE, None, "POLYGON EMPTY"],
    )
    faults = geoquad.check(layer)
    assert faults.columns.tolist() == [
        "problem",
        "left_id",
        "right_id",
        "area",
        "width",
        "detail",
        "geometry",
    ]
    assert faults.problem.tolist() == [
        "duplicate",
        "nested",
        "overlap",
        "sliver",
        "invalid",
        "empty",
        "empty",
    ]
    assert faults.left_id.tolist() == [0, 2, 4, 5, 7, 8, 9]
    assert faults["area"][:4].tolist() == faults.area[:4].tolist() == pytest.approx([16, 1, 8, 0.4])
    assert (faults.detail[4], faults.geometry[4].wkt) == ("Self-intersection", "POINT (22 2)")
    assert "sliver" not in geoquad.check(layer, min_area=0.5).problem.tolist()
    clean = geoquad.check(series((0, 0, 4, 4), (4, 1, 5, 2)))
    assert len(clean) == 0 and clean.dtypes.equals(faults.dtypes)


@pytest.mark.parametrize(
    ("others", "areas"),
    [
        ([], []),
        ([(40, 40, 50, 50)], []),  # a lake, with an island
        ([(30.1, 30.1, 59.9, 59.9)], [900 - 29.8**2]),  # an enclave that fits badly
        ([(30, 30, 45, 60)], [450]),
        ([(-9, -9, 99, 99)], []),
    ],
)
@pytest.mark.parametrize("neighbour", [[], [(90, 0, 95, 9)]])
def test_a_hole_that_one_feature_draws_is_no_gap(others, areas, neighbour):
    donut = shapely.box(0, 0, 90, 90).difference(shapely.box(30, 30, 60, 60))
    gaps = geoquad.check(series(donut, *others, *neighbour)).query("problem == 'gap'")
    assert gaps["area"].tolist() == pytest.approx(areas)


def test_an_island_is_among_a_gaps_neighbours():
    around = [(0, 0, 10, 30), (20, 0, 30, 30), (10, 0, 20, 9), (10, 21, 20, 30)]
    (gap,) = geoquad.check(series(*around, (10.1, 9.1, 19.9, 20.9))).itertuples()
    assert (gap.left_id, gap.right_id) == (4, 0)
    donut = shapely.box(0, 0, 90, 90).difference(shapely.box(30, 30, 60, 60))
    (gap,) = geoquad.check(series((30.1, 30.1, 59.9, 59.9), donut)).itertuples()
    assert (gap.left_id, gap.right_id) == (1, 0)


@pytest.mark.parametrize("steps", [140, 1000, 10**9])
def test_a_hairline_gap_is_between_two_features_and_the_longer_side_is_left(steps):
    x, y = 600_000.0, 5_400_000.0
    west = shapely.box(x - 50, y, x, y + 90)
    notch = [(x + steps * np.spacing(y), y + 30), (x, y)]
    east = shapely.Polygon([(x + 50, y), (x + 50, y + 90), (x, y + 90), *notch])
    for layer in series(west, east), series(east, west):
        (gap,) = geoquad.check(layer).itertuples()
        assert gap.problem == "gap" and {gap.left_id, gap.right_id} == {0, 1}
        assert steps < 10**9 or layer.geometry[gap.left_id] == east


def test_islands_and_their_own_gaps_are_taken_out_of_a_gap(monkeypatch):
    def frame(low, high):
        return (
            (low, low, high, low + 1),
            (low, high - 1, high, high),
            (low, low + 1, low + 1, high - 1),
            (high - 1, low + 1, high, high - 1),
        )

    for tile in 1, 4000:
        monkeypatch.setattr(decompose, "TILE", tile)
        faults = geoquad.check(series(*frame(0, 20), *frame(5, 10), (15, 15, 16, 16)))
        assert faults["area"].tolist() == [18**2 - 25 - 1, 9]


@pytest.mark.slow
def test_borders_that_differ_by_about_the_allowance_are_resolved_and_flattened():
    for seed in range(60):
        layer = shapes.layer(shapes.jittered, seed)
        for result in quietly(geoquad.resolve, layer), geoquad.flatten(layer):
            assert len(geoquad.overlaps(result, invalid="raise")) == 0
            assert result.area.sum() == pytest.approx(union(layer).area)


def test_a_feature_that_loses_everything_stays_and_is_counted():
    frame = gpd.GeoDataFrame({"year": [None, 2020]}, geometry=series((1, 1, 2, 2), (0, 0, 3, 3)))
    with pytest.warns(geoquad.GeoquadWarning, match="1 feature lost everything"):
        result = geoquad.resolve(frame, priority="year")
    assert result.is_empty.tolist() == [True, False] and result.removed_area.tolist() == [1, 0]


@pytest.mark.parametrize("kind", KINDS)
def test_counts_are_conserved_and_rates_are_means(kind):
    zones = shapes.layer(kind, 0)
    rng = np.random.default_rng(0)
    source = gpd.GeoDataFrame(
        {"people": rng.integers(1, 999, len(zones)), "rate": rng.random(len(zones))}, geometry=zones
    )
    x, y = np.mgrid[-42:42:6, -42:42:6].reshape(2, -1)
    grid = gpd.GeoSeries(shapely.box(x, y, x + 6, y + 6))
    table = geoquad.apportion(source, grid, extensive="people", intensive=["rate"])
    areas = shapely.area(shapely.intersection(grid.to_numpy()[:, None], zones.to_numpy()))
    assert table.people.sum() == pytest.approx(source.people.sum(), rel=1e-12)
    assert table.people.to_numpy() == pytest.approx(areas @ (source.people / zones.area), abs=1e-6)
    met = areas.sum(axis=1) > 1e-9
    assert table.rate[met].to_numpy() == pytest.approx(
        areas[met] @ source.rate / areas[met].sum(axis=1)
    )
    assert table.rate[~met].isna().all()


@pytest.fixture
def towns():
    values = {"people": [100, None], "rate": [2, None], "name": ["a", "b"]}
    return gpd.GeoDataFrame(values, geometry=series((0, 0, 4, 1), (4, 0, 8, 1)))


def test_the_part_left_outside_or_covered_twice_is_warned_of(towns):
    with pytest.warns(
        geoquad.GeoquadWarning, match=r"outside the targets: 25.00 of people \(25%\)"
    ):
        assert geoquad.apportion(towns, series((0, 0, 3, 1)), extensive="people").people[0] == 75
    with pytest.warns(geoquad.GeoquadWarning, match="overlap each other"):
        table = geoquad.apportion(towns, series((0, 0, 3, 1), (1, 0, 4, 1)), extensive="people")
    assert table.people.tolist() == [50, 50]


def test_a_missing_value_is_not_a_zero(towns):
    targets = series((0, 0, 2, 1), (2, 0, 6, 1), (6, 0, 8, 1))
    with pytest.warns(geoquad.GeoquadWarning, match="people is missing in 1 feature"):
        table = geoquad.apportion(towns, targets, extensive="people", intensive="rate")
    assert table.people.tolist() == pytest.approx([50, np.nan, np.nan], nan_ok=True)
    assert table.rate.tolist() == pytest.approx([2, 2, np.nan], nan_ok=True)


@pytest.mark.slow
def test_apportion_agrees_with_tobler(real_layer):
    from tobler.area_weighted import area_interpolate

    source, target = (real_layer(name).to_crs(2154) for name in ("fr_communes", "fr_cantons"))
    source, target = (frame[frame.code.str[:2] == "69"].reset_index() for frame in (source, target))
    source = source.assign(people=source.index * 7.0 + 1, rate=source.index % 11 + 1.0)
    target = geoquad.resolve(target)
    table = quietly(geoquad.apportion, source, target, extensive="people", intensive="rate")
    expected = area_interpolate(source, target, ["people"], ["rate"], allocate_total=False)
    assert table[["people", "rate"]].to_numpy() == pytest.approx(
        expected[["people", "rate"]].to_numpy(), rel=1e-5
    )


def test_a_source_of_the_wrong_kind_is_refused(towns):
    points = series("POINT (0 0)")
    for call, message in [
        (lambda: geoquad.flatten(points), "flatten needs polygons"),
        (lambda: geoquad.check(points), "feature 0 is a Point"),
        (lambda: geoquad.resolve(towns.boundary), "is a LineString"),
        (lambda: geoquad.resolve(towns, priority="biggest"), "first, larger, smaller or a column"),
        (lambda: geoquad.coverage(towns, points), "needs polygons here"),
        (lambda: geoquad.coverage(points, towns), "polygons or lines"),
        (lambda: geoquad.coverage(towns, towns, by="use"), "no column 'use'"),
        (lambda: geoquad.apportion(towns, towns, extensive="name"), "not numbers"),
        (lambda: geoquad.apportion(towns, towns), "name the columns"),
    ]:
        with pytest.raises(geoquad.GeoquadError, match=message):
            call()


@pytest.mark.parametrize("crs", [None, 4326, 3857])
@pytest.mark.filterwarnings("ignore:.*_original")
def test_empty_layers_give_empty_answers(towns, crs):
    towns = towns.set_crs(crs)
    none = towns[:0]
    assert len(geoquad.flatten(none)) == len(geoquad.check(none)) == len(geoquad.resolve(none)) == 0
    assert len(geoquad.coverage(none, towns)) == 0
    assert geoquad.coverage(towns, none, by="name").covered_share.tolist() == [0, 0]
    assert geoquad.apportion(none, towns, extensive="people").people.tolist() == [0, 0]


def planar(frame):
    """A real layer in its own coordinates, repaired, so that Shapely can judge the answer."""
    frame = frame.set_crs(None, allow_override=True)
    return frame.set_geometry(frame.make_valid(method="structure", keep_collapsed=False))


@pytest.mark.slow
def test_real_parcels_are_resolved_and_covered(real_layer):
    parcels, floods = (
        planar(real_layer("cambridge_parcels_2014")),
        planar(real_layer("cambridge_flood_500yr")),
    )
    before, result = geoquad.check(parcels), quietly(geoquad.resolve, parcels)
    after = geoquad.check(result)
    assert set(after.problem) <= {"gap", "empty"} < {*before.problem, "empty"}
    assert result.area.sum() == pytest.approx(parcels.union_all().area, rel=1e-9)
    wet = geoquad.coverage(parcels, floods).covered_area
    near = parcels.sindex.query(floods.geometry)[1]
    expected = parcels.iloc[np.unique(near)[::7]].intersection(floods.union_all()).area
    assert wet[expected.index].to_numpy() == pytest.approx(expected.to_numpy(), rel=1e-6, abs=1e-16)


@pytest.mark.parametrize("name", ["cambridge_zoning_overlays", "us_oak_ranges"])
@pytest.mark.slow
def test_real_layers_are_flattened(real_layer, name):
    layer = planar(real_layer(name))
    pieces = geoquad.flatten(layer)
    assert len(geoquad.overlaps(pieces, invalid="raise", geometry=False)) == 0
    assert pieces["area"].sum() == pytest.approx(layer.union_all().area, rel=1e-9)
    assert (pieces["area"] * pieces["count"]).sum() == pytest.approx(layer.area.sum(), rel=1e-9)


@pytest.mark.slow
def test_real_counties_are_covered_by_species(real_layer):
    counties, oaks = planar(real_layer("us_counties_2016")), planar(real_layer("us_oak_ranges"))
    table = geoquad.coverage(counties, oaks, by="species")
    assert table.index.nunique() == len(counties) and table.covered_share.max() == 1
    sample = table.dropna(subset="species").sample(60, random_state=0)
    ranges = oaks.dissolve("species").geometry[sample.species].to_numpy()
    assert sample.covered_area.to_numpy() == pytest.approx(
        shapely.area(shapely.intersection(sample.geometry.to_numpy(), ranges))
    )


@pytest.mark.slow
def test_outlines_are_wholly_covered_by_their_own_overlapping_polygons():
    for seed in range(4):
        polygons = shapes.layer(shapes.blobs, seed, 1e5 * seed)
        assert geoquad.coverage(
            polygons.boundary, polygons
        ).covered_share.tolist() == pytest.approx([1] * len(polygons))
        half = geoquad.coverage(polygons.boundary, polygons[::2]).covered_length
        ground = shapely.union_all(polygons[::2].to_numpy()).buffer(1e-7)
        assert half.tolist() == pytest.approx(
            polygons.boundary.intersection(ground).length.tolist(), abs=1e-3
        )


def test_numbers_stored_as_text_rank_as_numbers():
    frame = gpd.GeoDataFrame({"rank": ["9", "10"]}, geometry=series((0, 0, 2, 1), (1, 0, 3, 1)))
    assert geoquad.resolve(frame, priority="rank").removed_area.tolist() == [1, 0]


def test_coverage_by_several_columns_has_a_row_for_each_combination():
    zones = gpd.GeoSeries(shapely.box([0, 50], 0, [10, 60], 1))
    classes = {"kind": ["oak", "oak", "ash", "oak"], "year": [2, 1, 1, 2]}
    cover = gpd.GeoDataFrame(classes, geometry=shapely.box([0, 0, 5, 1], 0, [2, 1, 9, 3], 1))
    table = geoquad.coverage(zones, cover, by=["kind", "year"], geometry=False)
    assert table[:3].to_numpy().tolist() == [
        ["ash", 1, 4, 0.4],
        ["oak", 1, 1, 0.1],
        ["oak", 2, 3, 0.3],
    ]
    assert table.index.tolist() == [0, 0, 0, 1] and table.loc[1, ["kind", "year"]].isna().all()
    assert geoquad.coverage(zones, cover, by=["kind"]).equals(
        geoquad.coverage(zones, cover, by="kind")
    )


@pytest.mark.parametrize("name", ["check", "flatten", "resolve", "clean", "buffer"])
def test_layer_beside_a_source_that_has_that_name_is_explained(name, tmp_path):
    path, distance = tmp_path / "town.gpkg", [1] if name == "buffer" else []
    plots = series((0, 0, 2, 2), (1, 0, 3, 2), crs=32633).to_frame("geometry")
    plots[:1].to_file(path, layer="old")
    plots.to_file(path, layer="new")
    question = getattr(geoquad, name)
    with pytest.raises(geoquad.OptionError, match="layer_name='new'"):
        question(path, *distance, layer="new")
    assert len(question(path, *distance, layer_name="new")) == len(question(plots, *distance))


def test_check_gives_ids_the_dtype_that_overlaps_does():
    plots = series((0, 0, 2, 2), (1, 0, 3, 2)).set_axis(pd.Index(["a", "b"], dtype=object))
    assert geoquad.check(plots).left_id.dtype == geoquad.overlaps(plots).left_id.dtype == object
