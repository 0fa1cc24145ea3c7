"""The Python in the README and the docs runs, and prints what its `# prints` comments say."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from rlnotes_envs.rendering.window import Window

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/**/*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, invisible_display, monkeypatch, capsys):
    monkeypatch.setattr(Window, "wait", lambda *_: None)
    names = {"__name__": "example"}
    for example in examples(page):
        exec(example, names)
        printed = capsys.readouterr().out.splitlines()
        for claim in re.findall(r"# prints (.*)", example):
            assert claim in printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_within_the_project_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_notebook_runs_and_shows_each_picture_inline():
    notebook = nbformat.read(ROOT / "docs/tour.ipynb", 4)
    NotebookClient(notebook, timeout=120).execute()
    for cell in notebook.cells:
        if cell.cell_type == "code":
            [shown] = [output.data for output in cell.outputs if "data" in output]
            assert "image/png" in shown or "data:image/gif" in shown["text/html"]
