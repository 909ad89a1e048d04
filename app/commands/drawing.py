"""The command that draws."""

from pathlib import Path
from typing import Annotated

import typer

import ambiray
from ambiray.commands.terminal import Dataset, Overwrite


def show(
    dataset: Dataset,
    out: Annotated[Path, typer.Option(help="The .png file to write.")],
    episode: int = 0,
    time: Annotated[
        float | None, typer.Option(help="In seconds.", show_default="the middle")
    ] = None,
    radio: Annotated[str | None, typer.Option(show_default="the first ars")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Draw an episode: the scene, the labels, the heatmap and the Doppler spectrogram."""
    print(ambiray.show(dataset, out, episode, time=time, radio=radio, overwrite=overwrite))


COMMANDS = {"show": show}
