import re
from pathlib import Path

import pytest

import ambiray
from ambiray.scenes import build_scene
from ambiray.scenes.fields import Section

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}


def blocks(language):
    found = (
        (name, re.findall(f"```{language}\n(.*?)```", text, re.DOTALL))
        for name, text in PAGES.items()
    )
    return [
        pytest.param(block, id=f"{name}-{i}")
        for name, each in sorted(found)
        for i, block in enumerate(each)
    ]


@pytest.mark.parametrize("text", blocks("yaml"))
def test_recipes_in_the_docs_make_scenes(text, tmp_path):
    (tmp_path / "r.yaml").write_text(text)
    assert build_scene(ambiray.load_recipe(tmp_path / "r.yaml").episode(0, 1)).people


@pytest.mark.parametrize("code", blocks("python"))
def test_code_in_the_docs_runs(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(code, names)
    assert "ambiray" in names


def test_every_recipe_key_is_documented():
    def keys(section):
        return set(section.model_fields).union(*map(keys, section.__subclasses__()))

    words = set(re.findall(r"\w+", " ".join(PAGES.values())))
    assert keys(Section) - words == set()
