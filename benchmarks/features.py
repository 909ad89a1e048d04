"""Every feature, through Python and through the command line, at a small and a large size.

    python benchmarks/features.py [WORD]...

Words pick the features whose names hold them. Caches are filled first. The command line's time
includes its start-up; Python's does not. The scenes are used nowhere else.
"""

import contextlib
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import trimesh
from against_sionna_rt import timed
from import_speed import write_file

import ambiray

ROOM = {"size": [8, 5.5, 2.7], "material": "brick"}
FURNITURE = [
    {"size": [1.6, 0.8, 0.75], "position": [2, 4.6]},
    {"size": [0.9, 2.0, 0.45], "position": [7.2, 3], "heading_deg": 180},
    {"size": [0.5, 1.2, 1.9], "position": [0.4, 3.5], "material": "chipboard"},
    {"size": [0.6, 0.6, 1.5], "position": [6.5, 0.5], "material": "metal"},
]
ARS = {"kind": "ars", "position": [4, 0.3, 1.1], "carrier_hz": 2.6e9}
ENDS = {"tx": {"position": [1, 0.6, 1.6]}, "rx": {"position": [6.5, 4.8, 1.1]}}
BEACON = {"kind": "beacon", "rate_hz": 100, **ENDS}
SWEEPS = {"kind": "beam_training", **ENDS}
SCENE_XML = """<scene version="2.1.0"><bsdf type="twosided" id="mat-itu_concrete"/>
<shape type="ply" id="all"><string name="filename" value="hall.ply"/><ref id="mat-itu_concrete"/>
</shape></scene>"""


def scene(radio=ARS, count=1, **keys):
    people = [{"count": count, "population": "adults", "motion": {"action": "walk"}}]
    return {"room": ROOM, "people": people, "radios": {"r": radio}, "duration_s": 4} | keys


# Each scene, and the episodes of its small and its large run.
SCENES = {
    "ars": (scene(), 1, 20),
    "ars, 4 people": (scene(count=4), 1, 6),
    "ars, 8 people": (scene(count=8), 1, 3),
    "ars, furnished": (scene(furniture=FURNITURE), 1, 10),
    "ars, imported room": (scene(room=None, scene_file="hall.xml"), 1, 10),
    "ars, waveform, 0.2 s": (scene(ARS | {"fidelity": "waveform"}, duration_s=0.2), 1, 4),
    "sounder, 200 Hz": (scene({"kind": "sounder", **ENDS}), 1, 10),
    "beacon, 100 Hz": (scene(BEACON), 1, 6),
    "beacon, waveform, 1 s": (scene(BEACON | {"fidelity": "waveform"}, duration_s=1), 1, 4),
    "beam_training, 4 sweeps": (scene(SWEEPS, room=ROOM | {"material": "concrete"}), 1, 10),
    "beam_training, waveform, 1 sweep": (
        scene(
            SWEEPS | {"fidelity": "waveform"}, room=ROOM | {"material": "concrete"}, duration_s=1
        ),
        1,
        4,
    ),
    "labels at 640 × 480": (scene(BEACON | {"rate_hz": 0.1}, camera={"size": [640, 480]}), 1, 6),
    "writing, 5 MB an episode": (scene(BEACON | {"rate_hz": 3000}, count=0, room=None), 1, 40),
}
POSES = scene(duration_s=12, camera={"size": [40, 40]})


def option(key, value):
    if key == "set":
        return [word for k, v in value.items() for word in ("--set", f"{k}={v}")]
    return [f"--{key}", str(value)]


def cleared(keys):
    out = Path(keys.get("out", "none"))
    shutil.rmtree(out) if out.is_dir() else out.unlink(missing_ok=True)


def both_ways(command, sizes):
    """Seconds through Python and the command line, for each size's arguments and keys."""
    function, figures = getattr(ambiray, command.replace("import", "import_captures")), []
    for index, (args, keys) in enumerate(sizes):
        for _ in range(2 if index == 0 else 1):
            cleared(keys)
            python_s = timed(function, *args, **keys)
        cleared(keys)
        words = [command, *args, *(word for item in keys.items() for word in option(*item))]
        line = [sys.executable, "-m", "ambiray", *words]
        figures += [python_s, timed(subprocess.run, line, check=True, capture_output=True)]
    return figures


def loaded(store):
    for _ in ambiray.windows(store, 4.0, 0.1, labels="mask").batches(32):
        pass


def prepare():
    hall = trimesh.creation.box(bounds=[[0, 0, 0], ROOM["size"]]).subdivide().subdivide()
    pillar = trimesh.creation.box(bounds=[[5, 3, 0], [5.4, 3.4, 2.7]])
    (hall + pillar).export("hall.ply")
    Path("hall.xml").write_text(SCENE_XML)


def poses():
    return [str(ambiray.generate(POSES, f"poses{count}.zarr", count)) for count in (3, 12)]


def trained():
    ambiray.train("ars-transformer", poses()[0], "run", set={"steps": 1})
    return "run"


def generating(recipe, *counts):
    Path("recipe.yaml").write_text(json.dumps(recipe))
    return both_ways("generate", [(["recipe.yaml"], {"out": "out", "episodes": n}) for n in counts])


def importing():
    for count in (10_000, 100_000):
        write_file("intel5300", Path(f"{count}.dat"), count)
    keys = {"out": "out", "format": "intel5300"}
    return both_ways("import", [([f"{count}.dat"], keys) for count in (10_000, 100_000)])


def loading():
    small, large = poses()
    loaded(small)
    return [timed(loaded, small), None, timed(loaded, large), None]


def training(model, *steps):
    sizes = [([model, poses()[1]], {"out": "out", "set": {"steps": count}}) for count in steps]
    return both_ways("train", sizes)


def crowd():
    """The cost of eight people over one. They take turns, so that a busy machine slows both."""

    def seconds(count, episodes):
        return (
            timed(ambiray.generate, scene(count=count), "crowd", episodes, overwrite=True)
            / episodes
        )

    return statistics.median(seconds(8, 6) / seconds(1, 24) for _ in range(3))


FEATURES = {
    "start-up: info; 3 and 12 episodes": lambda: both_ways("info", [([s], {}) for s in poses()]),
    **{
        f"generate: {name}; {small} and {large} episodes": lambda job=(recipe, small, large): (
            generating(*job)
        )
        for name, (recipe, small, large) in SCENES.items()
    },
    "load: 3 and 12 episodes of 80 windows": loading,
    "import: intel5300; 10,000 and 100,000 packets": importing,
    "train: ars-transformer; 2 and 20 steps": lambda: training("ars-transformer", 2, 20),
    "predict: ars-transformer; 3 and 12 episodes": lambda: both_ways(
        "predict", [([trained(), store], {"out": "out"}) for store in poses()]
    ),
    "show: a .png and a page": lambda: both_ways(
        "show", [(poses()[:1], {"out": name}) for name in ("a.png", "a.html")]
    ),
}


def main():
    print("| Feature | Small, Python | Command | Large, Python | Command |\n" + "|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        prepare()
        for name, measure in FEATURES.items():
            if not sys.argv[1:] or any(word in name for word in sys.argv[1:]):
                cells = ("" if seconds is None else f"{seconds:.2f}" for seconds in measure())
                print(f"| {name} | {' | '.join(cells)} |", flush=True)
        if not sys.argv[1:] or "crowd" in sys.argv[1:]:
            print(f"Eight people cost {crowd():.1f} times one.")


if __name__ == "__main__":
    main()
