"""The ARS paper's Tables I and II, and accuracy against distance and against window length."""

import csv

import jax
from experiments import Bench, figures

# The Doppler model's steps take no longer than the transformer's. Both times are reported.
SIZES = {
    size: dict(
        zip(("episodes", "batch", "transformer", "doppler", "short", "step_s"), row, strict=True)
    )
    for size, row in {
        "quick": (40, 16, 100, 500, 100, 2.0),
        "medium": (640, 16, 1100, 1500, 400, 1.0),
        "full": (864, 64, 20000, 20000, 4000, 0.5),
    }.items()
}
WINDOWS_S = (0.8, 1.6, 4.0, 5.6)


def _train(bench, model, name, **settings):
    return bench.store("ars-pose", bench.size["episodes"]).train(
        model, bench.folder / name, settings
    )


def _score(bench, run, by=None):
    data = bench.store("ars-pose", bench.size["episodes"])
    return data.evaluate(run, {"step_s": bench.size["step_s"]}, by=by)


def _clock(run):
    """The steps and seconds of a run's curves: on a CPU the process's, which others cannot slow."""
    key = "cpu_seconds" if jax.default_backend() == "cpu" else "seconds"
    with (run / "curves.csv").open() as file:
        return [(int(row["step"]), float(row[key])) for row in csv.DictReader(file)]


def _doppler(bench, name, **settings):
    return _train(bench, "ars-doppler", name, batch_size=max(bench.size["batch"], 32), **settings)


def _report(bench, run):
    scores, (steps, seconds) = _score(bench, run, "distance"), _clock(run)[-1]
    return {
        "steps": steps,
        "training_s": round(seconds),
        "test_windows": scores["windows"],
        "test_episodes": scores["episodes"],
        "table_1": figures(scores),
        "table_2": {joint: figures(row) for joint, row in scores["pck_by_joint"].items()},
        "baselines": {name: figures(row) for name, row in scores["baselines"].items()},
        "by_distance_m": {
            name: {"windows": row["windows"], **figures(row)}
            for name, row in scores["groups"].items()
        },
    }


def transformer(bench):
    settings = {"steps": bench.size["transformer"], "batch_size": bench.size["batch"]}
    return _report(bench, _train(bench, "ars-transformer", "ars-transformer", **settings))


def doppler(bench):
    return _report(bench, _doppler(bench, "ars-doppler", steps=bench.size["doppler"]))


def window_length(bench):
    """With the Doppler model, which learns enough in a short run to show the trend."""
    steps = bench.size["short"]
    runs = {s: _doppler(bench, f"window-{s}", window_s=s, steps=steps) for s in WINDOWS_S}
    return {f"{s} s": figures(_score(bench, run)) for s, run in runs.items()}


if __name__ == "__main__":
    experiments = {"transformer": transformer, "doppler": doppler, "window-length": window_length}
    Bench(__doc__, "ars", experiments, SIZES).run()
