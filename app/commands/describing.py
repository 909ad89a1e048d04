"""The command that describes a dataset."""

import json

import ambiray
from ambiray.commands.terminal import (
    AsJson,
    Dataset,
    console,
    new_table,
)


def info(dataset: Dataset, as_json: AsJson = False) -> None:
    """Describe a dataset."""
    summary = ambiray.info(dataset)
    if as_json:
        print(json.dumps(summary, indent=2))
        return
    print(
        f"{dataset}: {summary['episodes']} episodes of {summary['recipe_name']}, seed "
        f"{summary['seed']}, {summary['bytes'] / 1e6:.1f} MB, format {summary['format_version']}"
    )
    table = new_table("group", "variable", "dimensions", "type", "units", "names")
    for name, group in summary["groups"].items():
        heading = f"{name} ({group['rate_hz']:g} Hz)" if "rate_hz" in group else name
        for key, variable in group["variables"].items():
            dims = ", ".join(
                f"{dim} {size}" for dim, size in variable["dims"].items() if dim != "episode"
            )
            names = ", ".join(variable.get("names", ()))
            table.add_row(heading, key, dims, variable["dtype"], variable["units"], names)
            heading = ""
    console().print(table)


COMMANDS = {"info": info}
