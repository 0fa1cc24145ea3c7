"""The command's windows on an X server of their own, worked by real keys and clicks."""

import os
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pygame
import pytest
from typer.testing import CliRunner

from rlnotes_agents import evaluate_exact
from rlnotes_agents.views.game_window import GameWindow
from rlnotes_agents.views.live_window import LiveWindow
from rlnotes_agents.views.walking import Walk
from rlnotes_zoo.cli import app

pytestmark = pytest.mark.skipif(
    not (shutil.which("Xvfb") and shutil.which("xdotool")), reason="needs Xvfb and xdotool"
)


@pytest.fixture
def person(monkeypatch):
    """Runs a command, while a function works its window from another thread."""
    server = subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1280x800x24"],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    )
    pygame.display.quit()
    monkeypatch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
    monkeypatch.setenv("SDL_VIDEODRIVER", "x11")
    # SDL would drop a click that comes just as the window gets the focus.
    monkeypatch.setenv("SDL_MOUSE_FOCUS_CLICKTHROUGH", "1")

    def run(words, view_class, work):
        views, build = [], view_class.__init__
        monkeypatch.setattr(
            view_class, "__init__", lambda view, *args: build(view, *args) or views.append(view)
        )

        def find_and_work():
            until(lambda: views and views[0].window._native)
            try:
                hands = Hands(views[0])
                work(views[0], hands)
                hands.press("Escape")
                until(lambda: views[0].window._closed)
            finally:
                views[0].window._closed = True

        with ThreadPoolExecutor() as pool:
            working = pool.submit(find_and_work)
            result = CliRunner().invoke(app, words)
        assert result.exit_code == 0, result.output
        working.result()

    yield run
    pygame.display.quit()
    server.terminate()
    server.communicate()


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Hands:
    """The window is scaled to fit this screen, so a click tests that too."""

    def __init__(self, view):
        self.id = self.do("search", "--sync", "--onlyvisible", "--pid", os.getpid()).split()[0]
        self.do("windowfocus", "--sync", self.id)
        self.scale = view.window._native.size[0] / 1280

    def do(self, *words):
        return subprocess.check_output(["xdotool", *map(str, words)], text=True, timeout=10)

    def press(self, *keys):
        self.do("key", *keys)

    def move(self, point):
        self.do("mousemove", "--window", self.id, *(round(each * self.scale) for each in point))

    def click(self, point, button=1):
        self.move(point)
        self.do("click", button)


def test_a_whole_watched_run(person):
    def work(live_window, hands):
        models = [callback.model for callback in live_window.layout.callbacks]
        env, cell = live_window.layout.callbacks[1].env.unwrapped, live_window.layout.panels[0].wedges.cell
        hands.press("space")
        until(lambda: live_window.is_paused)
        steps = models[0].num_timesteps
        hands.press("Right", "Right", "v", "Up")
        until(lambda: live_window.speed == 300)
        until(lambda: [model.num_timesteps for model in models] == [steps + 2] * 2)
        assert "wedges" not in live_window.layers
        hands.move(cell(1).center)
        hands.do("mousedown", 1)
        hands.move(cell(5).center)
        hands.do("mouseup", 1)
        hands.click(cell(9).center, button=3)
        hands.press("p")
        hands.click(cell(15).center)
        until(lambda: env.rows == ("S#..", ".#X.", "..G.", "...X"))
        hands.press("f")
        until(lambda: all(callback.is_finished for callback in live_window.layout.callbacks))
        assert (models[0].num_timesteps, evaluate_exact(models[0]).regret) == (100_000, 0)
        hands.press("g")
        hands.click(cell(8).center)
        until(lambda: models[1].num_timesteps == 200_000)
        assert evaluate_exact(models[0]).value == pytest.approx(0.99)

    person(["watch", "qlearning", "sarsalambda", "maze", "--steps", "1e5", "--seed", "0"], LiveWindow, work)


def test_a_whole_game(person):
    def work(view, hands):
        game = view.game

        def drop(column):
            count, cells = len(game.moves), view.board_area
            hands.click((cells.left + (column + 0.5) * cells.width / 7, cells.centery))
            until(lambda: len(game.moves) == count + 2 or game.is_over)
            assert game.moves[count] == column

        drop(6)
        assert game.opinion.columns["visits"].sum() == 50
        hands.press("u")
        until(lambda: game.moves == [])
        hands.press("h")
        until(lambda: view.hinted == 3)
        hands.press(*"sssssss")
        until(lambda: view.moment and (view.moment.number, view.moment.step) == (2, "Simulate"))
        while not game.is_over:
            drop(game.legal_actions[0])
        assert game.status == "AlphaZero wins"
        hands.press("c")
        until(lambda: game.moves == [3])
        hands.press("0")
        until(lambda: len(game.moves) == 3 and game.moves[1] == 0)

    person(["play", "connectfour", "--set", "n_simulations=50"], GameWindow, work)


def test_a_walk_along_the_cliff(person):
    def work(walk, hands):
        hands.press("Right", "Up", *["Right"] * 11, "Down")
        until(lambda: walk.ending)
        assert (walk.steps, walk.total) == (14, -113)
        hands.press("r")
        until(lambda: walk.steps == 0)

    person(["play", "cliffwalk"], Walk, work)
