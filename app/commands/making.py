"""Commands that turn recipes into datasets."""

from typing import Annotated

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


def generate(
    recipe: Annotated[str, typer.Argument(help="A built-in name or a YAML file.")],
    out: Annotated[str, typer.Option(help="The zarr store to write, or to finish.")],
    episodes: Annotated[
        int | None, typer.Option(help="How many.", show_default="one per variant")
    ] = None,
    seed: int = 0,
    assignments: Assignments = None,
    overwrite: Overwrite = False,
) -> None:
    """Write episodes of a recipe to a dataset."""
    loaded = ambiray.load_recipe(recipe, parse_assignments(assignments, "--set"))
    with progress_bar("episodes") as advance:
        ambiray.generate(loaded, out, episodes, seed, overwrite=overwrite, progress=advance)
    count = ambiray.info(out)["episodes"]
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
