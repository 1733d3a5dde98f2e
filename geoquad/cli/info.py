"""`geoquad info`."""

import json
from typing import Any

import click

from geoquad.cli import _options


@click.command()
@click.argument("file")
@click.option("--layer", metavar="NAME", help="Describe only this layer.")
@_options.crs
@_options.encoding
@_options.placing
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
@_options.verbosity
def info(file: str, as_json: bool, **options: Any) -> None:
    """Show FILE's layers: count, types, CRS, extent, columns and invalid features."""
    from geoquad.io.describe import describe

    facts = describe(file, **options)
    if as_json:
        click.echo(json.dumps(facts, indent=2))
    else:
        click.echo("\n\n".join(map(_paragraph, facts["layers"])))


def _paragraph(layer: dict[str, Any]) -> str:
    types = [f"{count:,} {name}" for name, count in layer["types"].items()]
    types += [f"{layer['missing']:,} without geometry"] * bool(layer["missing"])
    extras = ["with Z"] * layer["has_z"] + [f"{layer['empty']:,} empty"] * bool(layer["empty"])
    crs = ", ".join(dict.fromkeys(filter(None, [layer["crs"], layer["crs_name"]])))
    lines = [
        ("layer", layer["name"]),
        ("format", layer["format"]),
        ("features", f"{layer['count']:,}"),
        ("types", ", ".join(types) + "".join(f"; {each}" for each in extras)),
        ("CRS", crs and crs + ("" if layer["crs_stated"] else " (not stated in the file)")),
        ("extent", ", ".join(f"{each:.10g}" for each in layer["extent"] or ())),
        ("columns", ", ".join(f"{name} ({kind})" for name, kind in layer["columns"].items())),
        ("invalid", f"{layer['invalid']:,}"),
        *(("", f"feature {each['feature']}: {each['reason']}") for each in layer["first_invalid"]),
    ]
    return "\n".join(f"{label:<10}{value or 'none'}" for label, value in lines)
