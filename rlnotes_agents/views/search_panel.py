"""A search's numbers for each move, and the top of its tree."""

import math
from collections.abc import Callable

import numpy as np
import pygame

from rlnotes_agents.search import SearchResult
from rlnotes_agents.views.human_game import Opinion
from rlnotes_agents.views.simulation_steps import BACK_UP, SELECT, Moment
from rlnotes_agents.views.tree_top import Branch, tree_top
from rlnotes_envs.rendering import palette
from rlnotes_envs.rendering.canvas import FAINT, PANEL, SMALL, say

ROW, MOVE_COLUMN, NUMBER_COLUMN = 23, 56, 74
DEPTH, N_LEAVES, NODE = 4, 11, (54, 50)


def draw_table(
    surface: pygame.Surface, room: pygame.Rect, opinion: Opinion, rows: list[tuple[int, list[str]]]
) -> int:
    """Returns its lower edge."""
    width = (room.width - MOVE_COLUMN) / max(len(opinion.columns), 2)
    say(surface, "move", SMALL, FAINT, midleft=(room.left + 4, room.top + ROW / 2))
    for place, name in enumerate(opinion.columns):
        say(
            surface,
            name,
            SMALL,
            FAINT,
            room=NUMBER_COLUMN,
            midright=(room.left + MOVE_COLUMN + place * width + NUMBER_COLUMN - 6, room.top + ROW / 2),
        )
    for index, (action, texts) in enumerate(rows, 1):
        row = pygame.Rect(room.left, room.top + index * ROW, room.width, ROW)
        is_chosen = action == opinion.action
        if is_chosen:
            surface.fill(PANEL, row)
        say(
            surface,
            opinion.action_name(action),
            SMALL,
            center=(row.left + 22, row.centery + 1),
        )
        for place, ((name, numbers), text) in enumerate(zip(opinion.columns.items(), texts, strict=True)):
            left, length = row.left + MOVE_COLUMN + place * width + NUMBER_COLUMN, width - NUMBER_COLUMN - 8
            say(
                surface,
                text.replace("-", "−"),
                SMALL,
                room=NUMBER_COLUMN - 8,
                midright=(left - 6, row.centery + 1),
            )
            if text:
                share = numbers[action] / max(np.nanmax(abs(numbers)), 1)
                start, extent = (
                    (left + length / 2, share * length / 2) if name == "value" else (left, share * length)
                )
                colour = palette.DANGER if share < 0 else palette.AGENT if is_chosen else palette.AGENT_LIGHT
                surface.fill(colour, (min(start, start + extent), row.top + 5, max(abs(extent), 1), ROW - 10))
    return room.top + (len(rows) + 1) * ROW


def draw_tree(
    surface: pygame.Surface,
    room: pygame.Rect,
    root: SearchResult,
    moment: Moment | None,
    action_name: Callable[[int], str] = str,
) -> None:
    """Within a simulation, its line is marked, and the numbers change only as it is backed up."""
    caption = "Each box: a move, its visits, and its value for the player who makes it. Gold is proven."
    say(surface, caption, SMALL, FAINT, room.width, bottomleft=room.bottomleft)
    marked = tuple(root.best_line) if moment is None else moment.line
    branches = all_branches = tree_top(root, DEPTH, N_LEAVES, marked)
    if moment and moment.step != BACK_UP:
        branches = [_as_before(branch, moment.before) for branch in branches]
        branches = [each for each in branches if each.visits or not each.line or moment.step != SELECT]
    rise = (room.height - 30 - NODE[1] / 2 - 8) / DEPTH
    places = {
        each.line: (room.left + each.x * room.width, room.top + 8 + len(each.line) * rise)
        for each in all_branches
    }
    highlight = palette.AGENT if moment is None else palette.TRACE
    visits = {each.line: each.visits for each in branches}
    for line, place in places.items():
        if line:
            share = visits.get(line, 0) / max(branches[0].visits, visits.get(line, 0), 1)
            is_marked = line == marked[: len(line)]
            x, y = places[line[:-1]]
            start, end = (x, y + NODE[1] / 2 * (len(line) > 1)), (place[0], place[1] - NODE[1] / 2)
            pygame.draw.aaline(
                surface,
                highlight if is_marked else palette.WALL,
                start,
                end,
                1 + is_marked + round(3 * math.sqrt(share)),
            )
    pygame.draw.aacircle(surface, palette.INK, places[()], 7)
    for line, _, count, value, is_proven in branches[1:]:
        box, is_marked = pygame.Rect((0, 0), NODE), line == marked[: len(line)]
        box.center = places[line]
        pygame.draw.rect(surface, palette.GOLD if is_proven else palette.FLOOR, box, border_radius=7)
        pygame.draw.rect(
            surface, highlight if is_marked else palette.WALL, box, 1 + is_marked, border_radius=7
        )
        texts = (
            action_name(line[-1]),
            f"{count:,}",
            f"{round(value, 2) + 0.0:+.2f}".replace("-", "−") if count else "new",
        )
        for index, (text, size) in enumerate(zip(texts, (25, 18, 18), strict=True)):
            say(
                surface,
                text,
                size,
                palette.INK if index == 0 else FAINT,
                NODE[0] - 4,
                center=(box.centerx, box.top + (12, 27, 40)[index]),
            )


def _as_before(branch: Branch, node: SearchResult | None) -> Branch:
    for action in branch.line[:-1]:
        node = node and node.child(action)
    if node is None or not branch.line:
        return branch._replace(visits=0 if branch.line else branch.visits, is_proven=False)
    action = branch.line[-1]
    return branch._replace(
        visits=int(node.visits[action]), value=node.values[action], is_proven=bool(node.is_proven[action])
    )
