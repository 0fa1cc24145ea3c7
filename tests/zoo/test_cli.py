import subprocess
import sys
from pathlib import Path

from typer.testing import CliRunner

from rlnotes_zoo.cli import app


def test_the_demo_shows_the_bold_path_and_the_safe_one(no_display):
    Path("demo.gif").write_text("somebody's own")
    result = CliRunner().invoke(app, ["demo"])
    assert result.exit_code == 0
    assert "→ → → → → → → → → → → ↓\n↑ C C C C C C C C C C G" in result.output
    assert "Sarsa allows for its own random steps" in result.output
    assert Path("demo-2.gif").read_bytes().startswith(b"GIF")
    assert Path("demo.gif").read_text() == "somebody's own"


def test_help_loads_nothing_heavy():
    code = "import sys, rlnotes_zoo.cli; print({'torch', 'numba', 'gymnasium', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
