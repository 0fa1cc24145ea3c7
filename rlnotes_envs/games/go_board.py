"""A Go position as one array, which keeps each group's stones and liberties up to date as stones are placed.

A point is the index of its four entries. A rim of EDGE points gives every point four neighbours.
"""

import numpy as np

from rlnotes_envs.games.board_game import Array

SIZE, ROW_STEP, PRIME, DOUBLE_KOMI, MOVES_LEFT, KO, LAST, BEFORE_LAST, DOUBLE_LEAD, FIRST_POINT = range(10)
"""Before the points. KO is a point or 0; LAST and BEFORE_LAST are actions; the lead is Black's."""
COLOUR, GROUP, NEXT_STONE, CONTACTS, COLUMN_STEP = range(5)
"""A point's entries. A group is known by one of its stones, and its stones form a ring. That one's CONTACTS
count each liberty once for each stone beside it ("pseudo-liberties"), which is enough to tell a capture."""
REACHES = NEXT_STONE
"""For an empty point at the end of the game: the colours that it reaches, as bits."""
EMPTY, BLACK, WHITE, EDGE = 0, 1, 2, 4

Liberties = tuple[int, int, int, int]
"""Up to four different points, and then zeros."""


def point_at(state: Array, row: int, column: int) -> int:
    return FIRST_POINT + (row + 1) * state[ROW_STEP] + (column + 1) * COLUMN_STEP  # type: ignore[no-any-return]


def action_at(state: Array, point: int) -> int:
    row, offset = divmod(point - point_at(state, 0, 0), state[ROW_STEP])
    return row * state[SIZE] + offset // COLUMN_STEP  # type: ignore[no-any-return]


def neighbours(state: Array, point: int) -> tuple[int, int, int, int]:
    return point - state[ROW_STEP], point - COLUMN_STEP, point + COLUMN_STEP, point + state[ROW_STEP]


def is_stone(state: Array, point: int) -> bool:
    return state[point] & (BLACK | WHITE) != 0  # type: ignore[no-any-return]


def add_stone(state: Array, point: int, colour: int) -> None:
    """Join it to the groups beside it. Nothing is captured."""
    state[point], state[point + GROUP], state[point + NEXT_STONE] = colour, point, point
    state[point + CONTACTS] = 0
    for other in neighbours(state, point):
        if state[other] == EMPTY:
            state[point + CONTACTS] += 1
        elif is_stone(state, other):
            state[state[other + GROUP] + CONTACTS] -= 1
    for other in neighbours(state, point):
        if state[other] == colour and state[other + GROUP] != state[point + GROUP]:
            join(state, state[point + GROUP], state[other + GROUP])


def join(state: Array, group: int, other: int) -> None:
    stone = group
    while state[stone + GROUP] != other:
        state[stone + GROUP] = other
        stone = state[stone + NEXT_STONE]
    state[other + CONTACTS] += state[group + CONTACTS]
    state[group + NEXT_STONE], state[other + NEXT_STONE] = (
        state[other + NEXT_STONE],
        state[group + NEXT_STONE],
    )


def remove_group(state: Array, stone: int) -> int:
    """Returns the number of its stones."""
    count = 0
    while state[stone] != EMPTY:
        state[stone] = EMPTY
        for other in neighbours(state, stone):
            if is_stone(state, other):
                state[state[other + GROUP] + CONTACTS] += 1
        stone, count = state[stone + NEXT_STONE], count + 1
    return count


def is_last_liberty(state: Array, point: int, stone: int) -> bool:
    """Whether this stone's group has no liberty but the point."""
    group, contacts_here = state[stone + GROUP], 0
    for other in neighbours(state, point):
        contacts_here += is_stone(state, other) and state[other + GROUP] == group
    return state[group + CONTACTS] == contacts_here  # type: ignore[no-any-return]


def captures(state: Array, point: int, colour: int) -> bool:
    found = False
    for other in neighbours(state, point):
        found = found or (state[other] == BLACK + WHITE - colour and is_last_liberty(state, point, other))
    return found


def is_legal(state: Array, point: int, colour: int) -> bool:
    """No suicide, and no ko taken back at once."""
    if state[point] != EMPTY or point == state[KO]:
        return False
    for other in neighbours(state, point):
        if state[other] == EMPTY or (state[other] == colour and not is_last_liberty(state, point, other)):
            return True
    return captures(state, point, colour)


def is_eye(state: Array, point: int, colour: int) -> bool:
    """Surrounded by this colour, with too few enemies on the diagonals to make it false."""
    for other in neighbours(state, point):
        if state[other] != colour and state[other] != EDGE:
            return False
    enemies, is_at_edge, above, below = 0, False, point - state[ROW_STEP], point + state[ROW_STEP]
    for other in (above - COLUMN_STEP, above + COLUMN_STEP, below - COLUMN_STEP, below + COLUMN_STEP):
        enemies += state[other] == BLACK + WHITE - colour
        is_at_edge |= state[other] == EDGE
    return enemies + is_at_edge < 2


def with_liberty(found: Liberties, point: int) -> Liberties:
    first, second, third, fourth = found
    return found if fourth or point in (first, second, third) else (point, first, second, third)


def with_liberties_of(state: Array, first_stone: int, found: Liberties) -> Liberties:
    stone = first_stone
    while True:
        for other in neighbours(state, stone):
            if state[other] == EMPTY:
                found = with_liberty(found, other)
        stone = state[stone + NEXT_STONE]
        if stone == first_stone or found[3]:
            return found


def is_self_atari(state: Array, point: int, colour: int) -> bool:
    """Whether a legal move captures nothing, and leaves its group one liberty."""
    found = (point, 0, 0, 0)
    for other in neighbours(state, point):
        if state[other] == EMPTY:
            found = with_liberty(found, other)
    for other in neighbours(state, point):
        if state[other] == colour and not found[2]:
            found = with_liberties_of(state, other, found)
    return not found[2] and not captures(state, point, colour)


def owner(state: Array, point: int) -> int:
    """After `count_area`: 1 for Black's, −1 for White's, and 0 for a point that reaches both or neither."""
    colours = state[point + REACHES] if state[point] == EMPTY else state[point]
    return (colours & BLACK) - (colours & WHITE) // WHITE  # type: ignore[no-any-return]


def count_area(state: Array) -> None:
    """Each colour spreads over the empty points, until nothing changes."""
    points = range(point_at(state, 0, 0), point_at(state, state[SIZE], -1), COLUMN_STEP)
    for point in points:
        if state[point] == EMPTY:
            state[point + REACHES] = 0
    is_spreading = True
    while is_spreading:
        is_spreading = False
        for point in points:
            if state[point] == EMPTY:
                before = state[point + REACHES]
                for other in neighbours(state, point):
                    colours = state[other + REACHES] if state[other] == EMPTY else state[other]
                    state[point + REACHES] |= colours & (BLACK | WHITE)
                is_spreading |= state[point + REACHES] != before
    state[DOUBLE_LEAD] = -state[DOUBLE_KOMI]
    for point in points:
        state[DOUBLE_LEAD] += 2 * owner(state, point)


def empty_board(size: int) -> Array:
    """One column of EDGE serves as the rim on both sides."""
    n_points = (size + 2) * (size + 1) + 1
    state = np.zeros(FIRST_POINT + n_points * COLUMN_STEP + 1, np.int16)
    state[FIRST_POINT:-1:COLUMN_STEP] = EDGE
    state[SIZE], state[ROW_STEP] = size, (size + 1) * COLUMN_STEP
    state[point_at(state, *np.indices((size, size)))] = EMPTY
    candidates = range(size * (size + 1), 2 * size * (size + 1))
    state[PRIME] = next(each for each in candidates if all(each % factor for factor in range(2, each)))
    return state
