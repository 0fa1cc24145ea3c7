"""The Python in the README and the docs runs, and prints what its `# prints` comments say."""

import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import rlnotes_agents
from rlnotes_envs.rendering.window import Window
from rlnotes_zoo import compare_file
from rlnotes_zoo.lessons import TITLES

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
    targets = re.findall(r"\]\((?!http)([^)# ]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_notebook_runs_and_shows_each_picture_inline():
    notebook = nbformat.read(ROOT / "docs/tour.ipynb", 4)
    NotebookClient(notebook, timeout=120).execute()
    for cell in notebook.cells:
        if cell.cell_type == "code":
            [shown] = [output.data for output in cell.outputs if "data" in output]
            assert "image/png" in shown or "data:image/gif" in shown["text/html"]


def test_the_experiment_file_runs():
    [text] = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/comparing.md").read_text("utf-8"), re.DOTALL)
    Path("experiment.yml").write_text(text)
    assert [len(runs) for runs in compare_file("experiment.yml", seeds=2).runs.values()] == [2] * 6


def test_the_site_builds_with_every_anchor_right_and_the_source_included():
    site = Path("site").absolute()
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "--site-dir", site], cwd=ROOT, check=True)

    def text_of(page):
        return re.sub(r"<[^>]*>", "", (site / page).read_text("utf-8"))

    assert "q[s, a] += step.alpha * (step.reward + agent.gamma * future - q[s, a])" in text_of(
        "course/cliff.html"
    )
    assert all("def " in text_of(f"course/{name}.html") for name in TITLES)
    reference = (site / "api.html").read_text("utf-8")
    assert [name for name in rlnotes_agents.__all__ if f'.{name}"' not in reference] == []
