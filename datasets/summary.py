"""What a dataset holds."""

import os
from pathlib import Path
from typing import Any

import xarray as xr

from ambiray.datasets.store import open_dataset


def _group(node: xr.DataTree) -> dict[str, Any]:
    variables = {
        str(name): {"dims": dict(array.sizes), "dtype": str(array.dtype), **array.attrs}
        for name, array in sorted(node.data_vars.items())
    }
    summary: dict[str, Any] = dict(node.attrs)
    if "time" in node.coords and node.sizes["time"] > 1:
        summary["rate_hz"] = round(1 / float(node["time"][1]), 9)
    return summary | {"variables": variables}


def info(path: str | os.PathLike[str]) -> dict[str, Any]:
    """A dataset's origin, size, groups and variables, in a form that JSON can hold."""
    with open_dataset(path) as tree:
        keys = ("format_version", "ambiray_version", "recipe_name", "seed")
        return {
            "path": str(path),
            **{key: tree.attrs.get(key) for key in keys},
            "episodes": tree["episodes"].sizes["episode"],
            "bytes": sum(file.stat().st_size for file in Path(path).rglob("*") if file.is_file()),
            "groups": {name: _group(node) for name, node in sorted(tree.children.items())},
        }
