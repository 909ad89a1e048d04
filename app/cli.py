"""The command line. Each command is a thin call of the Python function of the same name."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table

import ambiray

app = typer.Typer(
    help="Simulate radio sensing of people, and write labelled datasets.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
Dataset = Annotated[Path, typer.Argument(help="A zarr dataset.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an existing output.")]


def _console(*, stderr: bool = False) -> Console:
    """Users' text stays text, and piped output is not wrapped."""
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 200
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=width)


def _table(*columns: str) -> Table:
    return Table(*columns, box=None, pad_edge=False)


def _assignments(texts: list[str] | None, option: str, template: str = "{}") -> dict[str, Any]:
    from ambiray.scenes.documents import parse

    values = {}
    for text in texts or []:
        key, equals, value = text.partition("=")
        try:
            if not (key and equals):
                raise ambiray.InputError("expected KEY=VALUE")
            values[key.strip()] = parse(template.format(value))
        except ambiray.InputError as error:
            raise ambiray.InputError(f"{option} {text}: {error}") from None
    return values


@app.command()
def generate(
    recipe: Annotated[str, typer.Argument(help="A built-in name or a YAML file.")],
    out: Annotated[str, typer.Option(help="The zarr store to write, or to finish.")],
    episodes: Annotated[
        int | None, typer.Option(help="How many.", show_default="one per variant")
    ] = None,
    seed: int = 0,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a dotted key.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write episodes of a recipe to a dataset."""
    loaded = ambiray.load_recipe(recipe, _assignments(assignments, "--set"))
    bar = Progress(
        *Progress.get_default_columns(), MofNCompleteColumn(), console=_console(stderr=True)
    )
    task = bar.add_task("episodes")

    def advance(done: int, wanted: int) -> None:
        bar.update(task, completed=done, total=wanted)
        bar.start()

    try:
        ambiray.generate(loaded, out, episodes, seed, overwrite=overwrite, progress=advance)
    finally:
        if bar.live.is_started:
            bar.stop()
    count = bar.tasks[0].completed
    print(f"{out} holds {count} episode{'s' * (count != 1)}.")


@app.command()
def recipes(
    name: Annotated[str | None, typer.Argument(help="The recipe to print.")] = None,
) -> None:
    """List the built-in recipes, or print one to copy."""
    if name:
        print(ambiray.recipes(name), end="")
        return
    table = _table("recipe", "description")
    for row in ambiray.recipes().items():
        table.add_row(*row)
    _console().print(table)


@app.command()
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
    table = _table("group", "variable", "dimensions", "type", "units", "names")
    for name, group in summary["groups"].items():
        heading = f"{name} ({group['rate_hz']:g} Hz)" if "rate_hz" in group else name
        for key, variable in group["variables"].items():
            dims = ", ".join(
                f"{dim} {size}" for dim, size in variable["dims"].items() if dim != "episode"
            )
            names = ", ".join(variable.get("names", ()))
            table.add_row(heading, key, dims, variable["dtype"], variable["units"], names)
            heading = ""
    _console().print(table)


@app.command()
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


@app.command()
def export(
    dataset: Dataset,
    format: Annotated[str, typer.Option(help="coco for labels, or sigmf for raw ARS samples.")],
    out: Annotated[Path, typer.Option(help="The JSON file, or the folder of recordings.")],
) -> None:
    """Write a dataset in another tool's format."""
    print(ambiray.export(dataset, format, out))


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return "–".join(map(_cell, value))
    return "none" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def _print_rows(rows: list[dict[str, Any]]) -> None:
    table = _table(*(key.replace("_", " ") for key in rows[0]))
    for row in rows:
        table.add_row(*map(_cell, row.values()))
    _console().print(table)


@app.command()
def validate(
    names: Annotated[
        list[str] | None, typer.Argument(help="Checks to run, or eqn8.", show_default="all checks")
    ] = None,
    out: Annotated[Path, typer.Option(help="The folder for the plots.")] = Path("validation"),
    vary: Annotated[
        list[str] | None, typer.Option(metavar="KEY=A,B,C", help="eqn8: values of an ars key.")
    ] = None,
    capture: Annotated[Path | None, typer.Option(help="eqn8: a dataset to study instead.")] = None,
    distances: Annotated[
        Path | None, typer.Option(help="eqn8: a table of time_s, and range_m or round_trip_m.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check the physics against closed forms and measurements. Exits with 1 on a miss."""
    grid = _assignments(vary, "--vary", "[{}]")
    report = ambiray.validate(names, out, vary=grid, capture=capture, distances=distances)
    if as_json:
        print(json.dumps(report, indent=2))
        raise typer.Exit(not report["passed"])
    if study := report.get("eqn8"):
        print(f"Each distance is a {study['distance']}.")
        _print_rows(study["rows"])
    if results := report["results"]:
        _print_rows([row | {"passed": "ok" if row["passed"] else "MISS"} for row in results])
        print(f"{sum(row['passed'] for row in results)} of {len(results)} met.")
    print(f"Plots are in {out}.")
    raise typer.Exit(not report["passed"])


def main() -> None:
    try:
        app()
    except ValueError as error:
        if not isinstance(error, ambiray.InputError):
            raise
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
