"""The table of ordinary jobs as a picture."""

from matplotlib.figure import Figure

from benchmarks.harness import Result

STYLES = {
    "geoquad": ("geoquad", "#d55e00", "o"),
    "one thread": ("geoquad, one thread", "#e69f00", "."),
    "pycanopy": ("PyCanopy", "#56b4e9", "^"),
}


def draw(results: dict[str, dict[str, Result]], path: str) -> None:
    figure = Figure(figsize=(8, 6.4), layout="constrained")
    ax = figure.subplots()
    ax.axvline(1, color="#444444", label="the threaded recipe")
    for name, (label, colour, marker) in STYLES.items():
        gains = [row["recipe"].seconds / row[name].seconds for row in results.values()]
        ax.plot(gains, list(results), marker, color=colour, label=label, markersize=8)
    ax.set_xscale("log", base=2)
    ax.set_xlabel("times as fast as the recipe")
    ax.xaxis.set_major_formatter(lambda x, _: f"{x:g}" if x >= 1 else f"1/{1 / x:g}")
    ax.invert_yaxis()
    ax.grid(color="#e6e6e6")
    ax.spines[:].set_visible(False)
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(path, dpi=110)
