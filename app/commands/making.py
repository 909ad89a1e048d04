"""Commands that turn recipes into datasets."""

import sys
from typing import Annotated, Any

import typer

import ambiray
from ambiray.commands.terminal import (
    Assignments,
    Overwrite,
    console,
    new_table,
    parse_assignments,
    progress_bar,
)

Recipe = Annotated[str, typer.Argument(help="A built-in name or a YAML file.")]
Workers = Annotated[
    int | None,
    typer.Option(help="Processes on this machine.", show_default="all cores, for a long run"),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Use this Dask cluster instead.")
]


def _running(workers: int | None, scheduler: str | None) -> dict[str, Any]:
    return {
        "workers": "auto" if workers is None else workers,
        "scheduler": scheduler,
        # While a progress bar shows, the standard error stream prints above it.
        "announce": lambda estimate: print(estimate, file=sys.stderr),
    }


def generate(
    recipe: Recipe,
    out: Annotated[str, typer.Option(help="The zarr store to write or finish: a folder or a URL.")],
    episodes: Annotated[
        int | None, typer.Option(help="How many.", show_default="one per variant")
    ] = None,
    seed: int = 0,
    assignments: Assignments = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> None:
    """Write episodes of a recipe to a dataset."""
    loaded = ambiray.load_recipe(recipe, parse_assignments(assignments, "--set"))
    with progress_bar("episodes") as advance:
        options = _running(workers, scheduler)
        ambiray.generate(
            loaded, out, episodes, seed, overwrite=overwrite, progress=advance, **options
        )
    count = episodes or len(loaded.variants)
    print(f"{out} holds {count} episode{'s' * (count != 1)}.")


def recipes(
    name: Annotated[str | None, typer.Argument(help="The recipe to print.")] = None,
) -> None:
    """List the built-in recipes, or print one to copy."""
    if name:
        print(ambiray.recipes(name), end="")
        return
    table = new_table("recipe", "description")
    for row in ambiray.recipes().items():
        table.add_row(*row)
    console().print(table)


COMMANDS = {"generate": generate, "recipes": recipes}
