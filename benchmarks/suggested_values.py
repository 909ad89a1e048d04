"""Whether the scene's values that `compare` suggests bring a simulation nearer.

python benchmarks/suggested_values.py

A recipe with one key changed stands for the real capture, so the truth is known.
"""

import tempfile
from pathlib import Path

import ambiray

EPISODES = 4
ENDS = {"tx": {"position": [0.7, 0.8, 1.2]}, "rx": {"position": [5.2, 1.3, 1.0]}}
RECIPE = {
    "duration_s": 3,
    "room": {"size": [6, 7, 3], "seed": {"choice": [0, 1, 2, 3]}},
    "people": [{"motion": {"action": "walk", "path": [[3, 6.5], [3, 2.3]], "speed": 0.8}}],
    "camera": {"size": [8, 8]},
    "radios": {"wifi": ENDS | {"kind": "beacon", "channel": 6, "rate_hz": 100}},
}
TRUTHS = {
    "fluctuation": {"solver.tail.stirring_m2": 0.1},
    "doppler_hz": {"people.0.motion.speed": 1.3},
    "coherence_hz": {"solver.tail.decay": 5, "solver.tail.stirring_m2": 0.1},
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        simulated = ambiray.generate(RECIPE, Path(folder, "simulated"), EPISODES)
        for statistic, truth in TRUTHS.items():
            recipe = ambiray.load_recipe(RECIPE, truth)
            real = ambiray.generate(recipe, Path(folder, statistic), EPISODES)
            found = ambiray.compare(real, simulated, check=EPISODES)
            sides = ", ".join(f"{k} {v:.3g}" for k, v in found["statistics"][statistic].items())
            print(f"{truth}: {statistic} {sides}; suggests {found['suggestions']}", flush=True)
