"""The MilaGro paper's experiments, each scored on episodes that training never saw."""

from experiments import Bench, figures, over_seeds

# Episodes for each class: of the lab and the corridor, of other studies, and of changed rooms.
SIZES = {
    "quick": {"lab": 8, "corridor": 6, "other": 8, "changed": 2, "epochs": 30, "seeds": 1},
    "medium": {"lab": 100, "corridor": 20, "other": 25, "changed": 5, "epochs": 20, "seeds": 3},
    "full": {"lab": 100, "corridor": 100, "other": 100, "changed": 20, "epochs": 120, "seeds": 3},
}
CLASSES = {"lab": 16, "corridor": 42}
GESTURES = ("stand", "wave", "squat", "clap")


def _main_store(bench, place):
    return bench.store(place, CLASSES[place] * bench.size[place])


def _train(bench, name, data, seed=0, settings=None, **options):
    """The paper's 80/20 split, by episode. Only the full size keeps all 3,000 values of a beam."""
    usual = {"epochs": bench.size["epochs"], "validation": 0}
    usual["pool_elements"] = bench.options.size != "full"
    run = bench.folder / f"{name}-{seed}"
    return data.train("milagro", run, usual | (settings or {}), seed=seed, **options)


def _scored(bench, name, data, seed=0, settings=None, **options):
    return data.evaluate(_train(bench, name, data, seed, settings, **options))


def _bands(bench, name, data, seed=0, **options):
    """Late fusion trains each band's network just as it would be trained alone."""
    scores = _scored(bench, f"{name}-late", data, seed, {"fusion": "late"}, **options)
    return {
        "5 GHz": scores["wifi_accuracy"],
        "60 GHz": scores["mmwave_accuracy"],
        "late fusion": scores["accuracy"],
        "commonest class": scores["commonest_class_accuracy"],
        "tested": scores["windows"],
    }


def _all_ways(bench, name, data, seed=0):
    scores = _scored(bench, name, data, seed)
    routed = {"hard routing": scores["hard_accuracy"], "soft routing": scores["soft_accuracy"]}
    return routed | {"confidence": scores["confidence"]} | _bands(bench, name, data, seed)


def _places(place):
    def experiment(bench):
        data, seeds = _main_store(bench, place), range(bench.size["seeds"])
        return over_seeds([_all_ways(bench, place, data, seed) for seed in seeds])

    return experiment


def published_size(bench):
    """Block 1 on all 64 × 3,000 values, for one seed."""
    settings = {"pool_elements": False}
    return {
        place: figures(_scored(bench, f"{place}-whole", _main_store(bench, place), 0, settings))
        for place in CLASSES
    }


def labels(bench):
    """Fewer classes: the lab's first states, and the corridor's first tiles."""
    results = {}
    for place, counts in (("lab", (4, 8)), ("corridor", (3, 14))):
        data = _main_store(bench, place)
        for count in counts:
            name = f"{place}-{count}-labels"
            results[name] = _all_ways(
                bench, name, data.only("variant", data.values("variant")[:count])
            )
    return results


def samples(bench):
    data, results = _main_store(bench, "lab"), {}
    for shots in (n for n in (1, 2, 5, 10, 20, 60) if n < 0.7 * bench.size["lab"]):
        settings = {"epochs": None, "steps": 10 * bench.size["epochs"]}
        scores = _scored(bench, f"lab-{shots}-shots", data, 0, settings, shots=shots)
        results[shots] = scores["accuracy"]
    return results


def epochs(bench):
    data = _main_store(bench, "lab")
    counts = (n for n in (1, 3, 10, 30, 120, 240) if n <= 2 * bench.size["epochs"])
    return {
        n: _scored(bench, f"lab-{n}-epochs", data, 0, {"epochs": n})["accuracy"] for n in counts
    }


def counting(bench):
    return _bands(bench, "count", _main_store(bench, "lab"), target="count")


def outside(bench):
    return figures(_scored(bench, "outside", bench.store("lab-outside", 16 * bench.size["other"])))


def off_the_mark(bench):
    """People sit about 5 cm from where they should: in the test alone, and in training too."""
    changes = {f"people.{i}.position_spread": 0.05 for i in range(4)}
    data = bench.store("lab", 16 * bench.size["other"], "lab-spread", 1, **changes)
    usual = _train(bench, "lab", _main_store(bench, "lab"))
    tested = {"trained on the mark": data.evaluate(usual)["accuracy"]}
    return tested | _all_ways(bench, "spread", data)


def poses(bench):
    data = bench.store("lab-poses", 16 * bench.size["other"])
    scores = data.evaluate(_train(bench, "poses", data, target="pose"), by="scene")
    return figures(scores) | {
        "classes": scores["classes"],
        "confusion": {desk: row["confusion"] for desk, row in scores["groups"].items()},
    }


def gestures(bench):
    person = {"population": "adults", "position": [2.63, 2.24], "heading_deg": 144}
    variants = [
        {
            "name": n,
            "classes": {"gesture": n},
            "set": {"people": [person | {"motion": {"action": n}}]},
        }
        for n in GESTURES
    ]
    data = bench.store("lab", 8 * bench.size["other"], "lab-gestures", variants=variants)
    run = data.train("csi-classifier", bench.folder / "gestures-csi", {"validation": 0})
    small = {"csi-classifier": data.evaluate(run)["accuracy"]}
    return _bands(bench, "gestures", data) | small


def presence(bench):
    """The tests of §III. As there, each placement has networks of its own."""
    results = {}
    for test in ("distance", "orientation", "blocked"):
        recipe = f"presence-{test}"
        data = bench.store(recipe, (6 if test == "orientation" else 12) * bench.size["other"])
        for index, scene in enumerate(data.values("scene")):
            name, some = f"{test}-{index}", data.only("scene", [scene])
            results[f"{test}, {scene}"] = _bands(bench, name, some, target="presence")
    return results


def walking(bench):
    """Tested on people who walk over the tiles; trained on people who stand on them, or walk."""
    walks = bench.store("corridor-walks", 3 * bench.size["other"])
    runs = {
        "standing": _train(bench, "corridor", _main_store(bench, "corridor")),
        "walking": _train(bench, "walks", walks, 0, {"fusion": "late"}, target="zone"),
    }
    return {
        f"trained {name}, {speed}": figures(row) | {"tested": row["windows"]}
        for name, run in runs.items()
        for speed, row in walks.evaluate(run, target="zone", by="variant")["groups"].items()
    }


def changes(bench):
    """No retraining: other people, moved furniture, another room, and a look-alike corridor."""
    children = {f"people.{i}.population": "children" for i in range(4)}
    cases = [("lab", "lab", "lab-children", children)]
    cases += [("lab", f"lab-moved-{size}", None, {}) for size in ("minor", "moderate", "major")]
    cases += [("lab", "lab-other-room", None, {}), ("corridor", "corridor-other", None, {})]
    results = {}
    for place, recipe, name, keys in cases:
        run = _train(bench, place, _main_store(bench, place))
        data = bench.store(recipe, CLASSES[place] * bench.size["changed"], name, 1, **keys)
        results[name or recipe] = figures(data.evaluate(run))
    return results


if __name__ == "__main__":
    studies = (published_size, labels, samples, epochs, counting, outside, off_the_mark)
    studies += (poses, gestures, presence, walking, changes)
    experiments = {place: _places(place) for place in CLASSES}
    experiments |= {study.__name__.replace("_", "-"): study for study in studies}
    Bench(__doc__, "milagro", experiments, SIZES).run()
