"""What the papers' experiments share: their options, and stores and runs that are made once."""

import argparse
import json
import statistics
from pathlib import Path
from typing import NamedTuple

import ambiray


class Data(NamedTuple):
    path: Path
    chosen: dict  # the settings that choose its episodes

    def values(self, field):
        return list(dict.fromkeys(ambiray.open_dataset(self.path)["episodes"][field].values))

    def only(self, field, values):
        return Data(self.path, self.chosen | {"only": {field: values}})

    def train(self, model, run, settings, **options):
        ambiray.train(model, self.path, run, set=self.chosen | settings, **options)
        return run

    def evaluate(self, run, settings=None, **options):
        return ambiray.evaluate(run, self.path, set=self.chosen | (settings or {}), **options)


class Bench:
    """Every store and run lies under `--data`, so the same command again goes on from there."""

    def __init__(self, description, name, experiments, sizes):
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("--size", choices=sizes, default="quick")
        parser.add_argument("--data", type=Path, default=Path("out"), help="for stores and runs")
        parser.add_argument("--only", nargs="+", choices=experiments, default=list(experiments))
        parser.add_argument("--workers", default="auto", help="for generating")
        self.options, self.experiments = parser.parse_args(), experiments
        self.size = sizes[self.options.size]
        self.folder = self.options.data / "runs" / f"{name}-{self.options.size}"

    def store(self, recipe, episodes, name=None, seed=0, **changes):
        """The first so many episodes of a store, which is made or extended if it lacks them."""
        path = self.options.data / f"{name or recipe}.zarr"
        if not path.exists() or ambiray.open_dataset(path)["episodes"].sizes["episode"] < episodes:
            workers = self.options.workers
            workers = int(workers) if workers.isdecimal() else workers
            ambiray.generate(recipe, path, episodes, seed, set=changes, workers=workers or None)
        return Data(path, {"episodes": episodes})

    def run(self):
        """Each experiment's result goes to a JSON file of its own."""
        self.folder.mkdir(parents=True, exist_ok=True)
        for name in self.options.only:
            text = json.dumps(self.experiments[name](self), indent=1)
            (self.folder / f"{name}.json").write_text(text)
            print(f"{name}: {text}", flush=True)


def figures(scores):
    return {key: round(value, 4) for key, value in scores.items() if isinstance(value, float)}


def over_seeds(rows):
    """The mean and the standard deviation of each figure."""
    if len(rows) == 1:
        return rows[0]
    columns = {key: [row[key] for row in rows] for key in rows[0]}
    return {
        key: {"mean": round(statistics.mean(v), 4), "sd": round(statistics.stdev(v), 4), "each": v}
        for key, v in columns.items()
    }
