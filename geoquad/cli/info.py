"""`geoquad info`."""

import json
from typing import TYPE_CHECKING, Any

import click

from geoquad.cli import _options

if TYPE_CHECKING:
    from geoquad.io.dataset import JsonObject


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@_options.option("--layer NAME", "Describe only this layer.")
@_options.choosing
@_options.crs
@_options.encoding
@_options.placing
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
@_options.verbosity
def info(files: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Show each FILE's layers: count, types, CRS, extent, columns and invalid features.

    A folder of key=value partitions is one layer, and any other stands for its files. With
    several, --json prints an array.
    """
    from geoquad.io.describe import describe
    from geoquad.io.files.listing import Listed, for_each, is_folder, listed
    from geoquad.io.scan import scan

    if files.count("-") > 1:
        raise click.UsageError("standard input can be only one of the sources.")
    several, found = len(files) > 1 or is_folder(files[0]), []

    def tell(file: Listed) -> None:
        found.append(facts := describe(scan(file.path, **options)))
        if not as_json:
            title = f"{'file':<10}{facts['file']}\n" if several else ""
            paragraphs = "\n\n".join(title + _paragraph(layer) for layer in facts["layers"])
            click.echo("\n" * (len(found) > 1) + paragraphs)

    def sources(name: str) -> list[Listed]:
        inside = listed([name])
        return [Listed(name, name)] if any(file.folders for file in inside) else inside

    try:
        for_each(
            [each for name in files for each in sources(name)], tell, "and the rest are described"
        )
    finally:
        if as_json and (several or found):
            click.echo(json.dumps(found if several else found[0], indent=2))


def _paragraph(layer: "JsonObject") -> str:
    crs = ", ".join(dict.fromkeys(filter(None, [layer["crs"], layer["crs_name"]])))
    if "cell_size" in layer:
        size = " by ".join(f"{each:.10g}" for each in layer["cell_size"])
        contents = [("cells", f"{layer['width']:,} by {layer['height']:,}, each {size}")]
        last = [("use", "the cover in coverage, features in summarize, or weights in apportion")]
    else:
        types = [f"{count:,} {name}" for name, count in layer["types"].items()]
        types += [f"{layer['missing']:,} without geometry"] * bool(layer["missing"])
        extras = ["with Z"] * layer["has_z"] + [f"{layer['empty']:,} empty"] * bool(layer["empty"])
        kinds = ", ".join(types) + "".join(f"; {each}" for each in extras)
        contents = [("features", f"{layer['count']:,}"), ("types", kinds)]
        last = [("invalid", f"{layer['invalid']:,}")]
        last += [("", f"feature {x['feature']}: {x['reason']}") for x in layer["first_invalid"]]
    lines = [
        ("layer", layer["name"]),
        ("format", layer["format"]),
        *contents,
        ("CRS", crs and crs + ("" if layer["crs_stated"] else " (not stated in the file)")),
        ("extent", ", ".join(f"{each:.10g}" for each in layer["extent"] or ())),
        ("columns", ", ".join(f"{name} ({kind})" for name, kind in layer["columns"].items())),
        *last,
    ]
    return "\n".join(f"{label:<10}{value or 'none'}" for label, value in lines)
