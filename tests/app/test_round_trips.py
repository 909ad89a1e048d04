"""Simulated signals, written as a device would write them, imported and learned from."""

import capture_files as write
import numpy as np
import pytest

import ambiray

pytestmark = pytest.mark.filterwarnings("ignore::ambiray.datasets.captures.IncompleteImport")


def test_ars_samples_give_the_same_heatmaps_and_fine_tune_the_transformer(tmp_path):
    radio = {"kind": "ars", "position": [0, 0, 1], "look_at": [3, 0, 1], "bandwidth_hz": 5e6}
    radio |= {"fidelity": "waveform", "keep_samples": True}
    recipe = {
        "duration_s": 0.4,
        "people": [{"motion": {"action": "walk", "path": [[3, 0.5], [2, 0]]}}],
        "camera": {"size": [40, 40], "rate_hz": 20},
        "radios": {"ars": radio},
    }
    store = ambiray.generate(recipe, tmp_path / "simulated.zarr")
    recording = ambiray.export(store, "sigmf", tmp_path / "raw") / "ars-0.sigmf-meta"
    labels = ambiray.export(store, "coco", tmp_path / "labels.json")
    real = ambiray.import_captures(recording, tmp_path / "real.zarr", "ars-iq", labels=labels)
    before, after = (ambiray.open_dataset(each) for each in (store, real))
    np.testing.assert_array_equal(after["ars/z"], before["ars/z"])
    np.testing.assert_allclose(*(ambiray.heatmaps(tree["ars"]) for tree in (after, before)))
    np.testing.assert_array_equal(after["labels/mask"], before["labels/mask"])
    np.testing.assert_array_equal(after["labels/visible"], before["labels/visible"])
    np.testing.assert_allclose(after["labels/keypoints"], before["labels/keypoints"], atol=0.006)

    tiny = {"window_s": 0.2, "frame_spacing_s": 0.1, "width": 16, "blocks": 1, "batch_size": 2}
    first = ambiray.train(
        "ars-transformer", store, tmp_path / "run", split="none", set=tiny | {"steps": 1}
    )
    more = {"steps": 80, "batch_size": 2, "learning_rate": 0.01}
    tuned = ambiray.finetune(tmp_path / "run", real, tmp_path / "tuned", split="none", set=more)
    assert tuned["loss"] < 0.9 * first["loss"]


def test_logged_beacons_and_mikrotik_reports_fine_tune_milagro(tmp_path):
    def variant(name, coarse, x):
        places = {f"radios.{band}.rx.position": [4, x, 1] for band in ("wifi", "mmwave")}
        return {"name": name, "classes": {"state": name, "coarse": coarse}, "set": places}

    ends = {"tx": {"position": [1, 1, 1], "look_at": [4, 1, 1]}}
    ends["rx"] = {"position": [4, 1, 1], "look_at": [1, 1, 1]}
    recipe = {
        "duration_s": 0.2,
        "walls": [
            {"corners": [[0, -4, 0], [6, -4, 0], [6, -4, 3], [0, -4, 3]], "material": "metal"}
        ],
        "camera": {"size": [8, 8]},
        "radios": {
            "wifi": ends | {"kind": "beacon", "rate_hz": 100, "impairments": "esp32"},
            "mmwave": ends | {"kind": "beam_training", "report": "mikrotik", "rate_hz": 5},
        },
        "variants": [variant("a", "near", 1), variant("b", "near", 1.3), variant("c", "far", 6)],
    }
    tree = ambiray.open_dataset(store := ambiray.generate(recipe, tmp_path / "simulated.zarr", 6))
    strongest = np.abs(tree["mmwave/response"].values).max()
    rows = ["file,format,episode,offset_s,state,coarse"]
    for episode, name in enumerate(tree["episodes/variant"].values):
        wifi, mmwave = (
            tree[band].to_dataset().isel(episode=episode) for band in ("wifi", "mmwave")
        )
        bins = np.zeros((wifi.sizes["time"], 64), complex)
        bins[:, (wifi["subcarrier"].values / 312_500 + 32).astype(int)] = wifi["csi"].values[
            ..., 0, 0
        ]
        response = mmwave["response"].values
        logs = {
            "esp32": write.esp32(np.rint(25 * bins), 7 + wifi["timestamp"].values),
            "mikrotik": write.mikrotik(100 * response / strongest, 90 + mmwave["timestamp"].values),
        }
        for format, lines in logs.items():
            (tmp_path / f"{format}-{episode}.log").write_bytes(b"".join(lines))
            # The lab has names of its own for the classes, which fine-tuning has to learn.
            coarse = "far" if name == "c" else "near"
            rows.append(f"{format}-{episode}.log,{format},{episode},0,real-{name},{coarse}")
    (tmp_path / "manifest.csv").write_text("\n".join(rows))
    real = ambiray.import_captures(tmp_path / "manifest.csv", tmp_path / "real.zarr")

    steps = {"steps": 60, "batch_size": 3}
    ambiray.train("milagro", store, tmp_path / "run", split="none", set=steps)
    options = {"shots": 1, "set": steps | {"learning_rate": 0.003}}
    ambiray.finetune(tmp_path / "run", real, tmp_path / "tuned", **options)
    scores = ambiray.evaluate(tmp_path / "tuned", real)
    assert (scores["accuracy"], scores["windows"]) == (1, 3)
