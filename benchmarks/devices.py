"""The same episodes and training on the CPU and on JAX's default device: times and differences.

python benchmarks/devices.py
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jax
import numpy as np
import pandas as pd

import ambiray

ARRAY = {"position": [5, 2, 1.2], "array": {"rows": 4, "columns": 4}}
LINK = {"kind": "sounder", "carrier_hz": 60.48e9, "tx": {"position": [1, 1, 1.5]}, "rx": ARRAY}
ENDS = {"tx": {"position": [1, 1, 1.5]}, "rx": {"position": [5, 6, 1.2]}, "impairments": "none"}
CASES = {
    "ars-walk": {},
    "ars-walk, 60 s, four people": {
        "duration_s": 60,
        "people": [{"count": 4, "motion": {"action": "wander"}}],
    },
    "60 GHz, 16 antennas": {"radios": {"ars": LINK}},
    "beacons": {"radios": {"ars": {"kind": "beacon", "rate_hz": 100, **ENDS}}},
    "40 beam sweeps": {"radios": {"ars": {"kind": "beam_training", "rate_hz": 10, **ENDS}}},
}


MODELS = ("ars-transformer", "ars-doppler")
STEPS, BATCH = 50, 32


def simulated(changes):
    for _ in range(2):
        start = time.perf_counter()
        group = ambiray.simulate("ars-walk", set=changes)["ars"]
    seconds = time.perf_counter() - start
    key = next(key for key in ("z", "h", "csi", "pdp") if key in group)
    return seconds, 10 ** (group[key].values[0] / 20) if key == "pdp" else group[key].values[0]


def trained(model, store, run):
    """Windows a second over the second half of a short run, and its losses."""
    ambiray.train(model, store, run, set={"steps": STEPS, "batch_size": BATCH, "validation": 0})
    curves = pd.read_csv(run / "curves.csv")
    return BATCH / curves["seconds"].diff()[STEPS // 2 :].mean(), curves["loss"].to_numpy()


def record(folder, side):
    found = {"device": jax.devices()[0].device_kind}
    for name, changes in CASES.items():
        found[f"{name} s"], found[name] = simulated(changes)
    store = ambiray.generate("ars-pose", folder / "pose.zarr", 4, set={"duration_s": 12})
    for model in MODELS:
        found[f"{model} rate"], found[model] = trained(model, store, folder / f"{model}-{side}")
    np.savez(folder / f"{side}.npz", **found)


def main():
    with tempfile.TemporaryDirectory() as folder:
        for side, platform in (("cpu", {"JAX_PLATFORMS": "cpu"}), ("other", {})):
            command = [sys.executable, __file__, folder, side]
            subprocess.run(command, env=os.environ | platform, check=True)
        cpu, other = (dict(np.load(f"{folder}/{side}.npz")) for side in ("cpu", "other"))
    for name in CASES:
        error = np.mean(np.abs(cpu[name] - other[name]) ** 2) / np.var(cpu[name], axis=0).mean()
        print(
            f"{name}: cpu {cpu[f'{name} s']:.2f} s, {other['device']} {other[f'{name} s']:.2f} s, "
            f"difference {10 * np.log10(error + 1e-30):.0f} dB from the moving part"
        )
    for model in MODELS:
        print(
            f"{model}: cpu {cpu[f'{model} rate']:.0f}, {other['device']} "
            f"{other[f'{model} rate']:.0f} windows a second; "
            f"{STEPS} losses within {np.abs(other[model] / cpu[model] - 1).max():.2%}"
        )


if __name__ == "__main__":
    record(Path(sys.argv[1]), sys.argv[2]) if sys.argv[1:] else main()
