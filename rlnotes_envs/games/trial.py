"""Play a few random games, so that a slip in a user's rules gets an error that names the rule."""

import inspect
import random
from collections.abc import Callable, Hashable, Iterator
from functools import cache
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlnotes_envs.checks import one_of, whole_number
from rlnotes_envs.games.bitsets import BitsetRules
from rlnotes_envs.games.board_game import Array, BoardGame
from rlnotes_envs.games.game import Game
from rlnotes_envs.games.lookup import as_rules
from rlnotes_envs.games.positions import START, actions_of, after
from rlnotes_envs.games.rules import DRAW, LOSS, MOST_MOVES, ONGOING, WIN, Mask, Rules, Symmetry

N_GAMES = 30
ENOUGH_MOVES = 400
"""No further game is begun after these, so that a large board does not keep its user waiting."""
MOST_ACTIONS, MOST_INPUTS = 30_000, 100_000
A_RESULT = "WIN, DRAW, LOSS or ONGOING"


def try_out(game: Any) -> None:
    """Our own games are tried by the tests, and outside ones by their makers."""
    rules = as_rules(game)
    if isinstance(rules, BoardGame) and not rules.key.startswith("rlnotes/"):
        try_rules(rules)


@cache
def try_rules(rules: BoardGame) -> None:
    if isinstance(rules, BitsetRules):
        return _try_bitset_rules(rules.game)
    _check_members(rules)
    if _is_result(result := _call(rules, "result", rules.start())) and result != ONGOING:
        raise ValueError(
            f"{rules.name}.result must be ONGOING, which is {ONGOING}, at the start, not {result}."
        )
    movers = set()
    for state in _random_states(rules):
        movers.add(rules.mover(state))
        if is_ongoing := rules.result(state) == ONGOING:
            _try_move_choosers(rules, state)
        _try_observations(rules, state, is_ongoing)
        if not isinstance(key := rules.repetition_key(state), Hashable):
            raise TypeError(f"{rules.name}.repetition_key must return what a set can hold, not {key!r}.")
    if len(movers) == 1:
        raise ValueError(f"{rules.name}.play never gives the turn to the other player: change state[-1].")
    return None


def try_network_inputs(game: Any) -> None:
    rules = as_rules(game)
    if not isinstance(rules, BoardGame) or rules.key.startswith("rlnotes/"):
        return
    for state in _random_states(rules):
        if rules.result(state) == ONGOING:
            _inputs(rules, state)
        elif rules.auxiliary_target:
            target = _fill(rules, "auxiliary_target", state, rules.shape, f"shape={rules.shape}")
            if np.abs(target).max() > 1:
                raise ValueError(
                    f"{rules.name}.auxiliary_target must give numbers from −1 to 1, not {target}."
                )


def try_symmetries(game: Any) -> None:
    """Refuse a symmetry that changes the game, since a network would learn wrong things from it."""
    rules = as_rules(game)
    if isinstance(rules, BoardGame) and not rules.key.startswith("rlnotes/"):
        for number, symmetry in enumerate(rules.symmetries):
            try_symmetry(rules, symmetry, f"{rules.name}.symmetries[{number}]")


def try_symmetry(rules: BoardGame, symmetry: Symmetry, name: str) -> None:
    sizes = (rules.n_cells, rules.n_actions)
    if not isinstance(symmetry, Symmetry) or any(
        sorted(order) != list(range(size)) for order, size in zip(symmetry, sizes, strict=True)
    ):
        raise ValueError(
            f"{name} must be a Symmetry(cells, actions), which lists each of the {sizes[0]} cells once, "
            f"and each of the {sizes[1]} actions."
        )
    cells, actions = list(symmetry.cells), list(symmetry.actions)

    def are_alike(state: Array, image: Array) -> bool:
        return (
            np.array_equal(rules.board(image).ravel()[cells], rules.board(state).ravel())
            and (rules.result(image), image[-1]) == (rules.result(state), state[-1])
            and (
                rules.result(state) != ONGOING
                or np.array_equal(rules.mask(image)[actions], rules.mask(state))
            )
        )

    chooser, n_moves = random.Random(0), 0
    for _ in range(N_GAMES):
        state, image, moves = rules.start(), _image_of_start(rules, cells), list[int]()
        while are_alike(state, image):
            if rules.result(state) != ONGOING or len(moves) == rules.longest_game:
                break
            _try_inputs_of_image(rules, state, image, cells, name)
            moves.append(chooser.choice(rules.legal_actions(state)))
            state, image = rules.after(state, moves[-1]), rules.after(image, int(actions[moves[-1]]))
        else:
            raise ValueError(f"{name} is no symmetry: the game {moves} and its image go differently.")
        if (n_moves := n_moves + len(moves)) > ENOUGH_MOVES:
            return


def _try_inputs_of_image(rules: BoardGame, state: Array, image: Array, cells: list[int], name: str) -> None:
    """Training moves the cells of an example's planes, and leaves its features as they are."""
    if isinstance(rules, BitsetRules):
        return
    (planes, features), (its_planes, its_features) = _inputs(rules, state), _inputs(rules, image)
    moved = its_planes.reshape(len(planes), -1)[:, cells].reshape(planes.shape)
    if rules.planes is not BoardGame.planes and not np.allclose(moved, planes, atol=1e-5):
        raise ValueError(
            f"Under {name}, planes() must move with the cells. For {state.tolist()} it does not."
        )
    if not np.allclose(its_features, features, atol=1e-5):
        raise ValueError(f"Under {name}, features() must stay the same. For {state.tolist()} it does not.")


def _inputs(rules: BoardGame, state: Array) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    n_planes = whole_number(f"{rules.name}.n_planes", rules.n_planes, 1, MOST_INPUTS // rules.n_cells)
    n_features = whole_number(f"{rules.name}.n_features", rules.n_features, 0, MOST_INPUTS)
    owner: Any = rules.game if isinstance(rules, BitsetRules) else rules
    if (n_features == 0) != (owner.features in (Game.features, Rules.features)):
        raise TypeError(f"{rules.name} needs both features() and n_features, or neither.")
    return (
        _fill(rules, "planes", state, (n_planes, *rules.shape), f"n_planes={n_planes}"),
        _fill(rules, "features", state, (n_features,), f"n_features={n_features}"),
    )


def _image_of_start(rules: BoardGame, cells: list[int]) -> Array:
    """A symmetry of the rules need not be one of the start, as in Othello."""
    start: Array = rules.start()
    if np.array_equal(rules.board(start).ravel()[cells], rules.board(start).ravel()):
        return start
    observation = rules.observe(start, rules.mover(start))
    observation[cells] = observation[: len(cells)].copy()
    return rules.state_of(observation)


def _check_members(rules: BoardGame) -> None:
    missing = [
        name for name in ("shape", "n_actions", "legal_moves", "play", "result") if not hasattr(rules, name)
    ]
    if missing := missing + ["start"] * (type(rules).start is Rules.start):
        raise TypeError(f"The game {rules.name} needs {' and '.join(missing)}.")
    if not (isinstance(rules.shape, tuple) and len(rules.shape) == 2):
        raise TypeError(f"{rules.name}.shape must be (rows, columns), not {rules.shape!r}.")
    for length in rules.shape:
        whole_number(f"Each length in {rules.name}.shape", length, 1)
    whole_number(f"{rules.name}.n_actions", rules.n_actions, 1, MOST_ACTIONS)
    whole_number(f"{rules.name}.longest_game", rules.longest_game, 1, MOST_MOVES)
    one_of(f"{rules.name}.pieces", rules.pieces, ("marks", "discs", "stones", "numbers"))
    if rules.pass_action is not None:
        whole_number(f"{rules.name}.pass_action", rules.pass_action, 0, rules.n_actions - 1)
    start = rules.start()
    if not (isinstance(start, np.ndarray) and start.ndim == 1 and start.dtype.kind == "i" and start.size):
        raise TypeError(f"{rules.name}.start must return a flat array of signed integers, not {start!r}.")
    if np.shares_memory(start, rules.start()) or not np.array_equal(start, rules.start()):
        raise ValueError(f"{rules.name}.start must return a new array each time, with the same position.")
    if start[-1] not in (0, 1) or (type(rules).board is BoardGame.board and len(start) <= rules.n_cells):
        raise ValueError(
            f"{rules.name}.start must return the {rules.n_cells} cells, and as its last entry the player to "
            f"move, 0 or 1. This is not that: {start}"
        )
    if np.size(rules.n_values) not in (1, size := len(rules.observe(start, 0))):
        raise ValueError(f"{rules.name}.n_values must be one number, or one for each of {size} entries.")


def _call(rules: BoardGame, name: str, state: Array, *arguments: Any) -> Any:
    """Only `play` may change the state, and a rule that writes in place returns nothing."""
    rule, before = getattr(rules, name), state.copy()
    if inspect.ismethod(rule):
        raise TypeError(
            f"{rules.name}.{name} must be a @staticmethod, with no self. Keep settings in the state."
        )
    try:
        found = rule(state, *arguments)
    except Exception as error:
        error.add_note(f"This comes from {rules.name}.{name}, for the state {before.tolist()}.")
        raise
    if name != "play" and not np.array_equal(state, before):
        raise ValueError(f"{rules.name}.{name} changed the state, which only play may do.")
    if found is not None and name not in ("result", "random_move"):
        raise TypeError(f"{rules.name}.{name} must write in place and return nothing, not {found!r}.")
    return found


def _random_states(rules: BoardGame) -> Iterator[Array]:
    chooser, n_moves = random.Random(0), 0
    for _ in range(N_GAMES):
        state = rules.start()
        for _ in range(rules.longest_game + 1):
            if not _is_result(result := _call(rules, "result", state)):
                raise TypeError(f"{rules.name}.result must return {A_RESULT}, not {result!r}.")
            legal = _mask_from(rules, "legal_moves", state) if result == ONGOING else None
            yield state
            if legal is None:
                break
            action, again = chooser.choice(legal.nonzero()[0].tolist()), state.copy()
            for each in (state, again):
                _call(rules, "play", each, action)
            if not np.array_equal(state, again):
                raise ValueError(
                    f"{rules.name}.play gave both {state.tolist()} and {again.tolist()} for one move. It may "
                    "depend only on the state and the action: a BoardGame has no dice."
                )
            if state[-1] not in (0, 1):
                raise ValueError(
                    f"{rules.name}.play must leave the mover, 0 or 1, in state[-1], not {state[-1]}."
                )
            n_moves += 1
        if n_moves > ENOUGH_MOVES:
            return


def _is_result(found: Any) -> bool:
    return (
        isinstance(found, Integral)
        and not isinstance(found, bool)
        and int(found) in (WIN, DRAW, LOSS, ONGOING)
    )


def _mask_from(rules: BoardGame, name: str, state: Array) -> Mask:
    _call(rules, name, state, mask := np.zeros(rules.n_actions, np.bool_))
    if not mask.any():
        raise ValueError(
            f"{rules.name}.{name} sets no action in the mask, although result is ONGOING for "
            f"{state.tolist()}. If a player may have no move, make passing an action."
        )
    return mask


def _try_move_choosers(rules: BoardGame, state: Array) -> None:
    legal = rules.mask(state)
    if rules.sensible_moves and (_mask_from(rules, "sensible_moves", state) & ~legal).any():
        raise ValueError(f"{rules.name}.sensible_moves allows an illegal move for {state.tolist()}.")
    for uniform in (0.0, 0.4, 1 - 2**-32) if rules.random_move else ():
        action = _call(rules, "random_move", state, uniform)
        if not (isinstance(action, Integral) and 0 <= int(action) < rules.n_actions and legal[int(action)]):
            raise ValueError(
                f"{rules.name}.random_move must return a legal action, not {action!r}, for {state.tolist()} "
                f"and {uniform}."
            )


def _try_observations(rules: BoardGame, state: Array, is_ongoing: bool) -> None:
    for player in (0, 1):
        if (observation := rules.observe(state, player)) not in rules.observation_space:
            raise ValueError(
                f"{rules.name}.observe must return integers from 0 and below n_values={rules.n_values}, not "
                f"{observation}. Raise n_values, if they are meant."
            )
    if rules.pieces != "numbers" and not np.isin(rules.board(state), (0, 1, 2)).all():
        raise ValueError(
            f'{rules.name} has other cells than 0, 1 and 2. Set pieces = "numbers", or give board().'
        )
    if is_ongoing:
        observation = rules.observe(state, rules.mover(state))
        twin = rules.state_of(observation)
        if not (
            (twin.shape, twin.dtype) == (state.shape, state.dtype)
            and np.array_equal(rules.observe(twin, rules.mover(twin)), observation)
            and np.array_equal(rules.mask(twin), rules.mask(state))
        ):
            raise ValueError(f"{rules.name}.state_of must undo observe. For {state!r} it gives {twin!r}.")


def _fill(
    rules: BoardGame, name: str, state: Array, shape: tuple[int, ...], room: str
) -> NDArray[np.float32]:
    try:
        _call(rules, name, state, out := np.zeros(shape, np.float32))
    except IndexError as error:
        raise IndexError(f"{rules.name}.{name} failed: {error}. It has room for {room}.") from None
    if not np.isfinite(out).all():
        raise ValueError(f"{rules.name}.{name} must give finite numbers, not {out}.")
    return out


def _try_bitset_rules(game: type[Game]) -> None:
    board, chooser = sum(1 << bit for bit in game.cell_bits), random.Random(0)

    def expect(rule: str, arguments: tuple[int, ...], wanted: str, is_right: Callable[[Any], bool]) -> Any:
        call = f"{game.__name__}.{rule}{arguments}"
        try:
            found = getattr(game, rule)(*arguments)
        except TypeError as error:
            raise TypeError(f"{call} failed: {error}. A rule is a @staticmethod, with no self.") from error
        if not is_right(found):
            raise TypeError(f"{call} must return {wanted}, not {found!r}.")
        return found

    def are_moves(found: Any) -> bool:
        return isinstance(found, Integral) and int(found) & (1 << game.n_actions) - 1 != 0

    def are_stones(found: Any) -> bool:
        is_pair = (
            isinstance(found, tuple) and len(found) == 2 and all(isinstance(each, Integral) for each in found)
        )
        return is_pair and not found[0] & found[1] and not (found[0] | found[1]) & ~board

    for _ in range(N_GAMES):
        position = START
        for _ in range(game.longest_game):
            if expect("result", position, A_RESULT, _is_result) != ONGOING:
                break
            expect(
                "legal_moves",
                position,
                "an int with a bit for each legal action while result is ONGOING",
                are_moves,
            )
            action = chooser.choice(actions_of(game, position))
            expect(
                "play",
                (*position, action),
                "(mine, theirs), two ints for different cells of the board",
                are_stones,
            )
            position = after(game, position, action)
        else:
            expect("result", position, A_RESULT, _is_result)
