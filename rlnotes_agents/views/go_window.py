"""The game's window for Go: visits and owners on the board, the chance of winning, and the count."""

import textwrap

import numpy as np
import pygame

from rlnotes_agents.views.game_window import BOARD, PANEL, GameWindow
from rlnotes_agents.views.human_go import HumanGo
from rlnotes_envs.games.go_record import position
from rlnotes_envs.rendering import Frame, palette
from rlnotes_envs.rendering.canvas import FAINT, MARGIN, NORMAL, SMALL, TITLE, Key, say
from rlnotes_envs.rendering.window import Input

MOST_MARKED, LEAST_OWNERSHIP, GHOST = 6, 0.15, 0.3
CHANCE_BAR = pygame.Rect(BOARD.left + 4, BOARD.bottom - 42, BOARD.width - 8, 14)


class GoWindow(GameWindow):
    game: HumanGo
    shows_visits = shows_owners = True

    def answer(self, given: Input) -> None:
        super().answer(given)
        match given.name:
            case "v":
                self.shows_visits = not self.shows_visits
            case "o" if self.game.owners() is None:
                self._remark = "Only AlphaZero predicts who will own each point"
            case "o":
                self.shows_owners = not self.shows_owners
            case "w":
                self._remark = self.game.save()
            case "up" | "down" if len(self.game.moves) > len(self.game.opening) + 1:
                self._remark = "Choose the handicap at the start of a game: N starts a new one"
            case "up" | "down":
                self.game.change_handicap(1 if given.name == "up" else -1)
                self.hinted = None

    def keys(self) -> list[list[Key]]:
        own = [("Up, Down", "handicap"), ("V", "visits"), ("O", "who owns each point"), ("W", "save as SGF")]
        return [*super().keys(), own]

    def _picture(self) -> Frame:
        """Dead stones are left as ghosts."""
        frame, go, counted = super()._picture(), self.game.rules, self.game.count
        if counted is None:
            return frame
        alive = position(go, self.game.board * ~counted.is_dead, 0)
        return (GHOST * frame + (1 - GHOST) * go.picture(alive)).round().astype(np.uint8)

    def _draw_panel(self, surface: pygame.Surface) -> None:
        if (counted := self.game.count) is None:
            return super()._draw_panel(surface)
        top = say(surface, "The count, by area", TITLE, topleft=(PANEL.left, BOARD.top)).bottom
        for words in [*self.game.count_in_words(counted), "If a group is misjudged, click it."]:
            top += 14
            for line in textwrap.wrap(words, 64):
                top = say(surface, line, NORMAL, room=PANEL.width, topleft=(PANEL.left, top + 4)).bottom
        return None

    def _draw_marks(self, surface: pygame.Surface, picture: pygame.Rect) -> None:
        game = self.game
        say(surface, game.terms, NORMAL, FAINT, topleft=(MARGIN, 82))
        areas = [area.move(1, 1) for action in range(game.rules.n_cells) if (area := self.area_of(action))]
        if not self.moment:
            if (self.shows_owners or game.count) and (owners := game.owners()) is not None:
                self._draw_owners(surface, areas, owners.ravel().tolist())
            if self.shows_visits and not game.is_over:
                self._draw_visits(surface, areas)
        if self.hinted is not None and self.hinted != game.rules.pass_action:
            area = areas[self.hinted]
            pygame.draw.aacircle(surface, palette.AGENT, area.center, 0.46 * area.width, 3)
        if (chance := game.chance) is not None:
            _draw_chance(surface, chance)

    def _draw_owners(self, surface: pygame.Surface, areas: list[pygame.Rect], owners: list[float]) -> None:
        """A square, the larger the surer. A stone has one only if the other side will own its point."""
        stones = self.game.board.ravel().tolist()
        for area, owner, stone in zip(areas, owners, stones, strict=True):
            if abs(owner) > LEAST_OWNERSHIP and stone != (1 if owner > 0 else 2):
                square = pygame.Rect(0, 0, *[2 * round(0.2 * area.width * abs(owner) ** 0.5)] * 2)
                square.center = area.center
                surface.fill(palette.INK if owner > 0 else palette.WHITE, square)

    def _draw_visits(self, surface: pygame.Surface, areas: list[pygame.Rect]) -> None:
        if self.game.opinion is None or (found := self.game.opinion.tree) is None:
            return
        stones, visits = self.game.board.ravel(), found.visits[:-1]
        for action in np.argsort(-visits, kind="stable")[:MOST_MARKED].tolist():
            if visits[action] and not stones[action]:
                area, share = areas[action], visits[action] / found.visits.max()
                colour = palette.mix(palette.WHITE, palette.AGENT_LIGHT, 0.35 + 0.65 * share)
                pygame.draw.aacircle(surface, colour, area.center, 0.38 * area.width)
                say(surface, str(visits[action]), SMALL, room=0.9 * area.width, center=area.center)


def _draw_chance(surface: pygame.Surface, chance: float) -> None:
    bar = CHANCE_BAR
    surface.fill(palette.INK, (*bar.topleft, round(chance * bar.width), bar.height))
    pygame.draw.rect(surface, palette.INK, bar, 1)
    below = bar.move(0, bar.height + 5)
    say(surface, f"Black {chance:.0%}", SMALL, topleft=below.topleft)
    say(surface, "The chance of winning, by the search", SMALL, FAINT, midtop=below.midtop)
    say(surface, f"White {1 - chance:.0%}", SMALL, topright=below.topright)
