"""A person plays a game in the terminal."""

import textwrap

from rlnotes_agents.views.human_game import HumanGame, Opinion, rows_of
from rlnotes_agents.views.human_go import HumanGo
from rlnotes_envs.games import CHANCE
from rlnotes_envs.games.board_game import as_rows

MOST_ROWS, LINE_LENGTH = 9, 100


def play_in_terminal(game: HumanGame) -> None:
    rules = game.rules
    print(
        f"You play {rules.player_name(game.side, in_text=True)}. Type a move, or "
        f"{'p to pass, ' * (rules.pass_action is not None)}u to undo, r to resign, h for a hint, "
        f"{'w to save the game as SGF, ' * isinstance(game, HumanGo)}n for a new game, q to quit."
    )
    _print_throws(game, 0)
    while True:
        while game.is_opponents_turn:
            state, n_before = game.playthrough.state, len(game.moves)
            if (action := game.reply()) is not None:
                print(f"{_table(game.opinion)}{game.name} plays {_in_words(game, state, action)}.")
                _print_throws(game, n_before)
        print(f"\n{_go_board(game) if isinstance(game, HumanGo) else _board(game)}")
        try:
            typed = input(f"{game.status}{'. Type n, u or q' * game.is_over}: ").strip().lower()
        except EOFError:
            return print()
        n_before = len(game.moves)
        if typed in ("q", "quit"):
            return None
        if typed in ("u", "undo"):
            game.undo()
        elif typed in ("r", "resign"):
            game.resign()
        elif typed in ("w", "save") and isinstance(game, HumanGo):
            print(game.save())
        elif typed in ("n", "new"):
            game.restart(game.person_begins)
            n_before = 0
        elif typed in ("h", "hint") and (action := game.hint()) is not None:
            print(f"{_table(game.opinion)}Try {_in_words(game, game.playthrough.state, action)}.")
        elif not game.play(game.action_named(typed)):
            print(f"{typed!r} is no legal move.")
        _print_throws(game, n_before)


def _print_throws(game: HumanGame, first: int) -> None:
    for state, outcome in zip(game.playthrough.states[first:], game.moves[first:], strict=False):
        if game.rules.mover(state) == CHANCE:
            print(f"Chance: {game.rules.describe(state, outcome) or outcome}.")


def _in_words(game: HumanGame, state: object, action: int) -> str:
    name, description = game.rules.action_name(action), game.rules.describe(state, action)
    return f"{name} ({description})" if description else name


def _board(game: HumanGame) -> str:
    """With the legal moves: on a second board beside it, below their columns, or as a list."""
    rules, state = game.rules, game.playthrough.state
    lines = rules.text(state).splitlines()
    actions = [action for action in game.legal_actions if action != rules.pass_action]
    areas = {action: area for action in actions if (area := rules.action_area(state, action))}
    if len(areas) < len(actions):
        listed = ", ".join(_in_words(game, state, action) for action in game.legal_actions)
        return "\n".join([*lines, *textwrap.wrap(f"Legal moves: {listed}", LINE_LENGTH)])
    if not areas or not rules.action_name(actions[0]).isdecimal():
        return "\n".join(lines)
    left, top, right, bottom = areas[actions[0]]
    n_rows, n_columns = round(1 / (bottom - top)), round(1 / (right - left))
    names = [["."] * n_columns for _ in range(n_rows)]
    for action, (left, top, _, _) in areas.items():
        names[round(top * n_rows)][round(left * n_columns)] = rules.action_name(action)
    guide, width = as_rows(names).splitlines(), max(map(len, lines))
    if len(guide) != len(lines):
        return "\n".join([*lines, *guide])
    return "\n".join(f"{line:{width}}  |  {moves}" for line, moves in zip(lines, guide, strict=True))


def _go_board(game: HumanGo) -> str:
    """With who owns each point on a second board beside it."""
    lines = game.rules.text(game.playthrough.state).splitlines()
    if (owners := game.owners()) is not None:
        rows = [" ".join("o.x"[1 + round(owner)] for owner in row) for row in owners.tolist()]
        lines = [f"{line}  |  {row}" for line, row in zip(lines, [*rows, "who owns each point"], strict=True)]
    if game.count:
        return "\n".join(
            [*lines, *game.count_in_words(game.count), "If a group is misjudged, type one of its points."]
        )
    chance = "" if game.chance is None else f". Black's chance of winning is {game.chance:.0%}"
    return "\n".join([*lines, f"{game.terms}{chance}."])


def _table(opinion: Opinion | None) -> str:
    if opinion is None:
        return ""
    rows = [
        ["move", *opinion.columns],
        *([opinion.action_name(action), *texts] for action, texts in rows_of(opinion, MOST_ROWS)),
    ]
    return "".join(f"{row[0]:>5}" + "".join(f"{text:>12}" for text in row[1:]) + "\n" for row in rows)
