"""Commands for real captures and other tools' formats."""

from pathlib import Path
from typing import Annotated

import typer

import ambiray
from ambiray.commands.terminal import Dataset


def export(
    dataset: Dataset,
    format: Annotated[str, typer.Option(help="coco for labels, or sigmf for raw ARS samples.")],
    out: Annotated[Path, typer.Option(help="The JSON file, or the folder of recordings.")],
) -> None:
    """Write a dataset in another tool's format."""
    print(ambiray.export(dataset, format, out))


COMMANDS = {"export": export}
