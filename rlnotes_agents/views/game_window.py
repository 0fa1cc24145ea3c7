"""A person plays a game in a window, beside a panel that shows the agent's search."""

from collections.abc import Iterator
from functools import reduce

import numpy as np
import pygame

from rlnotes_agents.views.human_game import HumanGame, Opinion, opinion_of, rows_of
from rlnotes_agents.views.search_panel import draw_table, draw_tree
from rlnotes_agents.views.simulation_steps import BACK_UP, Moment, simulation_steps
from rlnotes_envs.rendering import Frame, palette
from rlnotes_envs.rendering import board as boards
from rlnotes_envs.rendering.canvas import (
    FAINT,
    FOOTER,
    MARGIN,
    NORMAL,
    SIZE,
    TITLE,
    Key,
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
MOST_ROWS, SECONDS_BETWEEN_MOVES = 9, 0.8
KEYS = [
    ("U", "undo"),
    ("R", "resign"),
    ("H", "hint"),
    ("S", "step through a search"),
    ("N", "new game"),
    ("C", "change sides"),
    ("Esc", "close"),
]


class GameWindow:
    def __init__(self, game: HumanGame) -> None:
        self.game, self.window = game, Window(f"rlnotes: {game.rules.name}", takes_input=True)
        self.hinted: int | None = None
        self.moment: Moment | None = None
        self._moments: Iterator[Moment] | None = None
        self._remark, self._typed, self.board_area = "", "", BOARD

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
        game, before = self.game, (list(self.game.moves), self.game.side)
        if given.name in ("drag", "release"):
            return None
        self._remark = ""
        if given.name == "s":
            return self._step()
        self._moments = self.moment = None
        match given.name:
            case "u":
                game.undo()
            case "h":
                self.hinted = game.hint()
                if self.hinted is not None and not self.area_of(self.hinted):
                    self._remark = f"Hint: {game.rules.action_name(self.hinted)}"
            case "r":
                game.resign()
            case "n" | "c":
                game.restart(game.person_begins != (given.name == "c"))
            case "p":
                self._play("pass")
            case "click":
                self._click(given.point)
            case digit if digit.isdecimal() and game.rules.n_actions <= 10:
                self._play(digit)
            case digit if digit.isdecimal():
                self._typed = (self._typed + digit)[-len(str(game.rules.n_actions - 1)) :]
                self._remark = f"Move {self._typed}: press Enter"
            case "return" | "enter" if self._typed:
                self._play(str(int(self._typed)))
        self._typed = self._typed if given.name.isdecimal() else ""
        if (game.moves, game.side) != before:
            self.hinted = None
        return None

    def area_of(self, action: int) -> pygame.Rect | None:
        """Where in the window a click makes this move."""
        if (area := self.game.rules.action_area(self.game.playthrough.state, action)) is None:
            return None
        (left, top, right, bottom), (x, y, width, height) = area, self.board_area
        return pygame.Rect(
            x + left * width, y + top * height, (right - left) * width + 1, (bottom - top) * height + 1
        )

    def draw(self) -> pygame.Surface:
        surface, game, rules = blank(), self.game, self.game.rules
        say(surface, game.status, 44, room=BOARD.width, topleft=(MARGIN, MARGIN))
        sides = f"You play {rules.player_name(game.side)}, against {game.name.replace('The ', 'the ')}"
        colour = palette.DANGER if self._remark else FAINT
        say(surface, self._remark or sides, NORMAL, colour, BOARD.width, topleft=(MARGIN, 56))
        self._draw_board(surface)
        self._draw_panel(surface)
        draw_keys(surface, *self.keys())
        return surface

    def keys(self) -> list[list[Key]]:
        """In rows."""
        rules = self.game.rules
        digits = [(f"0-{rules.n_actions - 1}", "move")] * (rules.n_actions <= 10)
        return [[("Click", "move"), *digits, *[("P", "pass")] * (rules.pass_action is not None), *KEYS]]

    def _draw_panel(self, surface: pygame.Surface) -> None:
        if self.moment:
            self._draw_moment(surface, self.moment)
        elif self.game.opinion:
            self._draw_opinion(surface, self.game.opinion, PANEL.top + 40)
        else:
            say(
                surface,
                "A search will show here after the agent's move, or a hint.",
                NORMAL,
                FAINT,
                PANEL.width,
                center=PANEL.center,
            )

    def _show_and_reply(self) -> None:
        self.window.show(self.draw())
        has_replied = False
        while self.game.is_opponents_turn and not self.window.closed:
            # Each of several moves in a row stays long enough to be seen.
            self.window.wait(SECONDS_BETWEEN_MOVES * has_replied)
            self.game.reply()
            self.window.show(self.draw())
            has_replied = True

    def _play(self, name: str) -> None:
        if not self.game.play(self.game.action_named(name)):
            refusal = "You cannot pass here" if name == "pass" else f"Move {name} is not legal"
            self._remark = "The game is over: N starts a new one" if self.game.is_over else refusal

    def _click(self, point: tuple[float, float]) -> None:
        rules = self.game.rules
        areas = {action: area for action in range(rules.n_actions) if (area := self.area_of(action))}
        if clicked := [action for action, area in areas.items() if area.collidepoint(point)]:
            self._play(rules.action_name(clicked[0]))
        elif not areas and self.board_area.collidepoint(point):
            self._remark = "In this game, type the move's number"

    def _step(self) -> None:
        game = self.game
        if game.is_over or not hasattr(game.adviser, "n_simulations"):
            self._remark = "The game is over" if game.is_over else f"{game.name} runs no simulations"
            return
        position = game.playthrough
        self._moments = self._moments or simulation_steps(game.adviser, position.state, position.mask.copy())
        if moment := next(self._moments, None):
            self.moment = moment
        else:
            self._remark = "The search has proven its move, and stops"

    def _picture(self) -> Frame:
        rules, position = self.game.rules, self.game.playthrough
        frame = rules.picture(position.state, position.previous)
        if self.moment:
            imagined = rules.picture(reduce(rules.after, self.moment.line, position.state))
            frame = (0.55 * frame + 0.45 * imagined).astype(np.uint8)
        return frame

    def _draw_board(self, surface: pygame.Surface) -> None:
        frame, room = self._picture(), BOARD.copy()
        room.height = min(room.height, room.width * frame.shape[0] // frame.shape[1])
        placed = place_frame(surface, frame, room)
        margin = 2 * boards.MARGIN * placed.width / frame.shape[1]
        self.board_area = placed.inflate(-margin, -margin)
        self._draw_marks(surface, placed)

    def _draw_marks(self, surface: pygame.Surface, placed: pygame.Rect) -> None:
        rules, areas = self.game.rules, {action: self.area_of(action) for action in self.game.legal_actions}
        for action, area in areas.items():
            # A move with a name of its own, such as D4, is found by the board's coordinates.
            if area and (rules.action_name(action).isdecimal() or action == self.hinted):
                self._draw_number(surface, action, area, placed)
        if unplaced := [rules.action_name(action) for action, area in areas.items() if not area]:
            words = f"{'Also legal' if len(unplaced) < len(areas) else 'Legal'}: {', '.join(unplaced)}"
            say(
                surface,
                words,
                NORMAL,
                FAINT,
                BOARD.width,
                topleft=(MARGIN, min(placed.bottom + 34, BOARD.bottom - 12)),
            )

    def _draw_number(
        self, surface: pygame.Surface, action: int, area: pygame.Rect, picture: pygame.Rect
    ) -> None:
        """In its cell. A column's number, or a pit's, stands outside the board."""
        if area.height < 1.2 * area.width:
            centre = (
                area.center if area.width < 100 else area.move(0.2 * area.width, 0.2 * area.height).topleft
            )
        else:
            centre = (
                area.centerx,
                picture.top - 15 if area.top <= self.board_area.top else picture.bottom + 15,
            )
            # Drawn as a key, so that it is not taken for a count.
            pygame.draw.rect(
                surface, palette.WALL, (centre[0] - 13, centre[1] - 12, 26, 24), 1, border_radius=5
            )
        if action == self.hinted:
            pygame.draw.aacircle(surface, palette.AGENT, centre, 15)
        ink = palette.WHITE if surface.get_at(centre).grayscale().r < 128 else FAINT
        say(surface, self.game.rules.action_name(action), NORMAL, ink, 26, center=(centre[0], centre[1] + 1))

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
            draw_tree(surface, room, opinion.tree, moment, opinion.action_name)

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
        opinion = opinion_of(self.game.playthrough, shown or moment.after, "")
        if shown is None:
            opinion.columns["visits"] *= 0
            opinion.columns["value"] *= np.nan
        self._draw_opinion(
            surface, opinion._replace(action=moment.line[0], tree=moment.after), PANEL.top + 66, moment
        )
