"""A person plays a game in the terminal."""

from rlnotes_agents.views.duel import Duel, Opinion, rows_of

MOST_ROWS = 9


def play_in_terminal(duel: Duel) -> None:
    print(
        f"You play {'X' if duel.person_begins else 'O'}. "
        "Type a move's number, or u to undo, h for a hint, n for a new game, q to quit."
    )
    while True:
        if not (duel.is_persons_turn or duel.is_over):
            duel.reply()
            print(
                _table(duel.opinion)
                + (f"{duel.name} plays {duel.moves[-1] + 1}." if duel.is_persons_turn else "")
            )
        print(f"\n{_board(duel)}")
        try:
            typed = input(f"{duel.status}{'. Type n, u or q' * duel.is_over}: ").strip().lower()
        except EOFError:
            return print()
        if typed in ("q", "quit"):
            return None
        if typed in ("u", "undo"):
            duel.undo()
        elif typed in ("n", "new"):
            duel.restart(duel.person_begins)
        elif typed in ("h", "hint") and (action := duel.hint()) is not None:
            print(f"{_table(duel.opinion)}Try {action + 1}.")
        elif not (typed.isdecimal() and len(typed) < 9 and duel.play(int(typed) - 1)):
            print(f"{typed!r} is no legal move.")


def _board(duel: Duel) -> str:
    """Each move's number stands on its cell, or below its column."""
    board, n_actions = duel.board(), duel.game.n_actions
    is_by_cell, columns = n_actions >= board.size, board.shape[1]
    cells = [
        str(index + 1) if is_by_cell and not cell else ".XO"[cell] for index, cell in enumerate(board.flat)
    ]
    cells += [str(column + 1) for column in range(columns) if n_actions == columns and not is_by_cell]
    width = max(map(len, cells))
    return "\n".join(
        " ".join(cell.rjust(width) for cell in cells[start : start + columns])
        for start in range(0, len(cells), columns)
    )


def _table(opinion: Opinion | None) -> str:
    if opinion is None:
        return ""
    rows = [
        ["move", *opinion.columns],
        *([str(action + 1), *texts] for action, texts in rows_of(opinion, MOST_ROWS)),
    ]
    return "".join(f"{row[0]:>4}" + "".join(f"{text:>12}" for text in row[1:]) + "\n" for row in rows)
