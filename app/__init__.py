"""Ambiray: a simulator and dataset generator for sensing people by radio."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ambiray.catalogue import recipes
    from ambiray.datasets.episode import simulate
    from ambiray.datasets.exporting import export
    from ambiray.datasets.generation import generate
    from ambiray.datasets.heatmap import heatmaps
    from ambiray.datasets.ranging import ranges
    from ambiray.datasets.store import open_dataset
    from ambiray.datasets.summary import info
    from ambiray.gradients import differentiable
    from ambiray.picture import show
    from ambiray.scenes import InputError, load_recipe
    from ambiray.validation import validate

__all__ = [
    "InputError",
    "differentiable",
    "export",
    "generate",
    "heatmaps",
    "info",
    "load_recipe",
    "open_dataset",
    "ranges",
    "recipes",
    "show",
    "simulate",
    "validate",
]
# Loaded on first use, so that `import ambiray` and `--help` stay quick.
_MODULES = {
    "InputError": "scenes",
    "differentiable": "gradients",
    "export": "datasets.exporting",
    "generate": "datasets.generation",
    "heatmaps": "datasets.heatmap",
    "info": "datasets.summary",
    "load_recipe": "scenes",
    "open_dataset": "datasets.store",
    "ranges": "datasets.ranging",
    "recipes": "catalogue",
    "show": "picture",
    "simulate": "datasets.episode",
    "validate": "validation",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("ambiray")
    if name not in _MODULES:
        raise AttributeError(f"module 'ambiray' has no attribute {name!r}")
    return getattr(importlib.import_module(f"ambiray.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
