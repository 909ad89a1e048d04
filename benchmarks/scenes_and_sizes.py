"""`simulate` on other scenes and sizes than the one that is compared with Sionna RT.

python benchmarks/scenes_and_sizes.py
"""

import statistics
import time

from people import CROWD

import ambiray

FURNISHED = {key: CROWD[key] for key in ("walls", "furniture")}


def walkers(count):
    return {"people": [{"count": count, "motion": {"action": "walk"}}]}


def link(carrier_hz, **keys):
    ends = {
        "tx": {"position": [1, 1, 1.5]},
        "rx": {"position": [5, 6, 1.2], "array": {"columns": 3}},
    }
    return {"radios": {"link": {"kind": "sounder", "carrier_hz": carrier_hz, **ends, **keys}}}


CASES = {
    "1 person": walkers(1),
    "4 people": walkers(4),
    "8 people": walkers(8),
    "1 person, 40 s": walkers(1) | {"duration_s": 40},
    "1 person, partition and furniture": walkers(1) | FURNISHED,
    "5.24 GHz, 52 tones, 3 antennas": link(
        5.24e9, offsets_hz=[312.5e3 * k for k in range(-26, 26)]
    ),
    "60.48 GHz, 3 antennas": link(60.48e9),
    "exact sum": {"solver.exact": True, "duration_s": 0.5},
}


def main():
    for name, changes in CASES.items():
        seconds = []
        for seed in range(6):
            start = time.perf_counter()
            ambiray.simulate("ars-walk", seed, set=changes)
            seconds.append(time.perf_counter() - start)
        snapshots = 200 * changes.get("duration_s", 4)
        print(f"{name:36}{1e3 * statistics.median(seconds[1:]) / snapshots:7.2f} ms a snapshot")


if __name__ == "__main__":
    main()
