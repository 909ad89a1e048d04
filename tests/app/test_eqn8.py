import json

import pytest
from typer.testing import CliRunner

import ambiray
from ambiray import InputError, cli
from ambiray.validation.ars import DEVICE
from ambiray.validation.references import C
from ambiray.validation.setups import ball, walker


@pytest.mark.slow
def test_the_study_finds_what_the_algebra_predicts(tmp_path):
    report = ambiray.validate("eqn8", tmp_path)
    assert [row for row in report["results"] if not row["passed"]] == []
    assert len(report["results"]) == 8
    lowest = [row for row in report["eqn8"]["rows"] if "lowest" in row["case"]]
    assert [row["slope_error_percent"] for row in lowest] == pytest.approx(
        [-9.56e6 / 2.35e7] * 2, abs=0.005
    )
    assert {path.name for path in tmp_path.iterdir()} == {"eqn8.png", "eqn8-paper-figures.png"}


def test_the_study_varies_any_key(tmp_path):
    words = [
        "validate",
        "eqn8",
        "--vary",
        "bandwidth_hz=20e6",
        "--vary",
        "radios.ars.carrier_hz=3.5e9",
    ]
    result = CliRunner().invoke(cli.app, [*words, "--json", "--out", str(tmp_path)])
    study = json.loads(result.stdout)["eqn8"]
    assert "range" in study["distance"]
    assert [row["first_null_m"] for row in study["rows"]] == pytest.approx(
        [C / (2 * 612 * 30e3)] * 2, rel=0.01
    )
    with pytest.raises(InputError, match="bandwidth_hz must be one of"):
        ambiray.validate("eqn8", vary={"bandwidth_hz": [20e6, 21e6]})


def test_a_capture_tells_range_from_round_trip(tmp_path):
    mover = ball(0.2, 3, material="metal", position=[3, 3.3, 1.2], velocity=[0, 1, 0])
    capture = ambiray.generate(
        {"duration_s": 1, "objects": [mover], "radios": {"ars": DEVICE}}, tmp_path / "c"
    )

    def row(text):
        (tmp_path / "d.csv").write_text(text)
        return ambiray.validate("eqn8", capture=capture, distances=tmp_path / "d.csv")["eqn8"][
            "rows"
        ][0]

    for text in ("time_s,range_m\n0,3\n1,4", "Time (s);Round trip (m)\n0;6,0\n1;8,0"):
        assert row(text)["slope_error_percent"] == pytest.approx(0, abs=0.1)
        assert row(text)["distances_behave_as"] == "range"
    assert row("time_s,range_m\n0,6\n1,8")["distances_behave_as"] == "round trip"
    with pytest.raises(InputError, match="Give --distances"):
        ambiray.validate("eqn8", capture=capture)


def test_a_captures_labels_give_the_distances(tmp_path):
    recipe = {"duration_s": 2, "people": [walker([3, 5], [3, 2])], "radios": {"ars": DEVICE}}
    [row] = ambiray.validate("eqn8", capture=ambiray.generate(recipe, tmp_path / "c"))["eqn8"][
        "rows"
    ]
    assert abs(row["slope_error_percent"]) < 5
