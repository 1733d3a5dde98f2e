"""The overlaps table as a picture."""

from matplotlib.figure import Figure

from benchmarks.harness import Result

STYLES = {
    "geopandas": ("GeoPandas", "#999999", "s"),
    "strtree": ("STRtree recipe", "#444444", "D"),
    "sedonadb": ("SedonaDB", "#56b4e9", "^"),
    "duckdb": ("DuckDB", "#009e73", "v"),
    "geoquad": ("geoquad", "#d55e00", "o"),
    "figures": ("geoquad, no geometry", "#e69f00", "."),
}


def draw(results: dict[str, dict[str, Result]], path: str) -> None:
    figure = Figure(figsize=(8, 4.2), layout="constrained")
    ax = figure.subplots()
    for name in next(iter(results.values())):
        label, colour, marker = STYLES[name]
        seconds = [row[name].seconds for row in results.values()]
        ax.plot(seconds, list(results), marker, color=colour, label=label, markersize=8)
    ax.set(xscale="log", xlabel="seconds (further left is faster)")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.invert_yaxis()
    ax.grid(color="#e6e6e6")
    ax.spines[:].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)
