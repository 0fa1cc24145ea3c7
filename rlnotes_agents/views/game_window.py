"""A person plays a game in a window, beside a panel that shows the agent's search."""

from collections.abc import Iterator

import numpy as np
import pygame

from rlnotes_agents.views.duel import Duel, Opinion, opinion_of, rows_of
from rlnotes_agents.views.search_panel import draw_table, draw_tree
from rlnotes_agents.views.simulation_steps import BACK_UP, Moment, simulation_steps
from rlnotes_envs.games.positions import actions_of
from rlnotes_envs.rendering import board as boards
from rlnotes_envs.rendering import palette
from rlnotes_envs.rendering.canvas import (
    FAINT,
    FOOTER,
    MARGIN,
    NORMAL,
    SIZE,
    TITLE,
    blank,
    draw_keys,
    place_frame,
    say,
)
from rlnotes_envs.rendering.window import Input, Window

BOARD = pygame.Rect(MARGIN, 110, 560, SIZE[1] - FOOTER - 124)
PANEL = pygame.Rect(
    BOARD.right + 28, MARGIN, SIZE[0] - BOARD.right - 28 - MARGIN, SIZE[1] - FOOTER - 2 * MARGIN
)
MOST_ROWS = 9
KEYS = [
    ("Click", "move"),
    ("U", "undo"),
    ("H", "hint"),
    ("S", "step through a simulation"),
    ("N", "new game"),
    ("C", "change sides"),
    ("Esc", "close"),
]
PIECES = {"discs": ("red", "yellow"), "marks": ("X", "O")}


class GameWindow:
    def __init__(self, duel: Duel) -> None:
        self.duel, self.window = duel, Window(f"rlnotes: {duel.game.__name__}", takes_input=True)
        self.hinted: int | None = None
        self.moment: Moment | None = None
        self._moments: Iterator[Moment] | None = None
        self._remark, self._typed, self._cells = "", "", BOARD

    def run(self) -> None:
        try:
            self._show_and_reply()
            while not self.window.closed:
                self.window.wait(0.01)
                for given in self.window.take_input():
                    self.answer(given)
                    self._show_and_reply()
        finally:
            self.window.close()

    def answer(self, given: Input) -> None:
        duel, before = self.duel, (list(self.duel.moves), self.duel.person_begins)
        if given.name in ("drag", "release"):
            return None
        self._remark = ""
        if given.name == "s":
            return self._step()
        self._moments = self.moment = None
        match given.name:
            case "u":
                duel.undo()
            case "h":
                self.hinted = duel.hint()
            case "n" | "c":
                duel.restart(duel.person_begins != (given.name == "c"))
            case "click" if (action := self._action_at(given.point)) is not None:
                self._play(action)
            case digit if digit.isdigit() and duel.game.n_actions <= 9:
                self._play(int(digit) - 1)
            case digit if digit.isdigit():
                self._typed = (self._typed + digit)[-2:]
                self._remark = f"Move {self._typed}: press Enter"
            case "return" | "enter" if self._typed:
                self._play(int(self._typed) - 1)
        self._typed = self._typed if given.name.isdigit() else ""
        if (duel.moves, duel.person_begins) != before:
            self.hinted = None
        return None

    def draw(self) -> pygame.Surface:
        surface, duel = blank(), self.duel
        piece = PIECES[duel.game.pieces][not duel.person_begins]
        say(surface, duel.status, 44, room=BOARD.width, topleft=(MARGIN, MARGIN))
        say(
            surface,
            self._remark or f"You play {piece}, against {duel.name.replace('The ', 'the ')}",
            NORMAL,
            palette.DANGER if self._remark else FAINT,
            BOARD.width,
            topleft=(MARGIN, 56),
        )
        self._draw_board(surface)
        if self.moment:
            self._draw_moment(surface, self.moment)
        elif duel.opinion:
            self._draw_opinion(surface, duel.opinion, PANEL.top + 40)
        else:
            say(
                surface,
                "A search will show here after the agent's move, or a hint.",
                NORMAL,
                FAINT,
                PANEL.width,
                center=PANEL.center,
            )
        draw_keys(
            surface,
            KEYS if duel.game.n_actions > 9 else [KEYS[0], (f"1-{duel.game.n_actions}", "move"), *KEYS[1:]],
        )
        return surface

    def _show_and_reply(self) -> None:
        self.window.show(self.draw())
        if not (self.duel.is_persons_turn or self.duel.is_over):
            self.duel.reply()
            self.window.show(self.draw())

    def _play(self, action: int) -> None:
        if not self.duel.play(action):
            self._remark = (
                "The game is over: N starts a new one"
                if self.duel.is_over
                else f"Move {action + 1} is not legal"
            )

    def _step(self) -> None:
        duel = self.duel
        if duel.is_over or not hasattr(duel.adviser, "n_simulations"):
            self._remark = "The game is over" if duel.is_over else f"{duel.name} runs no simulations"
            return
        self._moments = self._moments or simulation_steps(duel.adviser, duel.game, duel.position)
        if moment := next(self._moments, None):
            self.moment = moment
        else:
            self._remark = "The search has proven its move, and stops"

    def _action_at(self, point: tuple[float, float]) -> int | None:
        (rows, columns), n_actions = self.duel.game.shape, self.duel.game.n_actions
        if not self._cells.collidepoint(point):
            return None
        row = int((point[1] - self._cells.top) * rows / self._cells.height)
        column = int((point[0] - self._cells.left) * columns / self._cells.width)
        if n_actions < rows * columns and n_actions != columns:
            self._remark = "In this game, type the move's number"
            return None
        return row * columns + column if n_actions >= rows * columns else column

    def _draw_board(self, surface: pygame.Surface) -> None:
        duel, game = self.duel, self.duel.game
        frame = boards.paint_board(duel.board(), duel.latest_cells(), game.pieces)
        if self.moment:
            imagined = boards.paint_board(duel.board(self.moment.line), duel.latest_cells(), game.pieces)
            frame = (0.55 * frame + 0.45 * imagined).astype(np.uint8)
        room = BOARD.copy()
        room.height = min(room.height, room.width * frame.shape[0] // frame.shape[1])
        placed = place_frame(surface, frame, room)
        margin = 2 * boards.MARGIN * placed.width / frame.shape[1]
        self._cells, (rows, columns) = placed.inflate(-margin, -margin), game.shape
        width, height = self._cells.width / columns, self._cells.height / rows
        is_by_cell = game.n_actions >= rows * columns
        for action in [] if duel.is_over else actions_of(game, duel.position):
            row, column = divmod(action, columns)
            if row >= rows or not (is_by_cell or game.n_actions == columns):
                continue
            x = self._cells.left + (column + (0.17 if is_by_cell else 0.5)) * width
            y = self._cells.top + (row + 0.17) * height if is_by_cell else placed.top - 13
            if action == self.hinted:
                pygame.draw.aacircle(surface, palette.START, (x, y), 13)
            say(
                surface,
                str(action + 1),
                NORMAL,
                palette.WHITE if action == self.hinted else FAINT,
                center=(x, y + 1),
            )

    def _draw_opinion(
        self, surface: pygame.Surface, opinion: Opinion, top: int, moment: Moment | None = None
    ) -> None:
        if moment is None:
            say(surface, opinion.heading, TITLE, room=PANEL.width, topleft=PANEL.topleft)
        bottom = draw_table(
            surface, pygame.Rect(PANEL.left, top, PANEL.width, 0), opinion, rows_of(opinion, MOST_ROWS)
        )
        if opinion.tree is not None:
            room = pygame.Rect(PANEL.left, bottom + 10, PANEL.width, PANEL.bottom - bottom - 10)
            draw_tree(surface, room, opinion.tree, moment)

    def _draw_moment(self, surface: pygame.Surface, moment: Moment) -> None:
        say(
            surface,
            f"Simulation {moment.number} for your move: {moment.step}",
            TITLE,
            room=PANEL.width,
            topleft=PANEL.topleft,
        )
        say(surface, moment.words, NORMAL, palette.TRACE, PANEL.width, topleft=(PANEL.left, PANEL.top + 32))
        shown = moment.after if moment.step == BACK_UP else moment.before
        opinion = opinion_of(self.duel.game, self.duel.position, shown or moment.after, "")
        if shown is None:
            opinion.columns["visits"] *= 0
            opinion.columns["value"] *= np.nan
        self._draw_opinion(
            surface, opinion._replace(action=moment.line[0], tree=moment.after), PANEL.top + 66, moment
        )
