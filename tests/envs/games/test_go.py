import shutil
import subprocess
from functools import cache
from itertools import product

import gymnasium as gym
import numpy as np
import pyspiel
import pytest
from sgfmill import boards

from rlnotes_envs.games import DRAW, LOSS, ONGOING, WIN, Go, GTPEngine
from rlnotes_envs.games.go_count import judge
from rlnotes_envs.games.go_record import result_of
from rlnotes_envs.games.playthrough import Playthrough
from rlnotes_envs.rendering.goban import star_points

GO = "rlnotes/Go-v0"
GNU_GO = shutil.which("gnugo") or shutil.which("gnugo", path="/usr/games")


def cells_of(drawing):
    return np.array([".XO".index(cell) for cell in drawing.split()])


def position(drawing, komi=0):
    """With X, who is Black, to move."""
    cells = cells_of(drawing)
    go = Go(round(len(cells) ** 0.5), komi)
    return go, go.state_of(np.append(cells, [0, len(cells), len(cells) + 1, len(cells) + 1]))


def actions(go, names):
    by_name = {go.action_name(action): action for action in range(go.n_actions)}
    return [by_name[name] for name in names.split()]


def after(go, state, names):
    for action in actions(go, names):
        assert go.mask(state)[action]
        state = go.after(state, action)
    return state


def random_game(go, seed):
    """After each move. Passes are rare, so that boards fill up and are captured."""
    game = Playthrough(go, rng := np.random.default_rng(seed))
    while game.result_for(0) == ONGOING and game.n_moves < 2 * go.n_cells - 1:
        weights = game.mask * np.append(np.ones(go.n_cells), 0.2)
        game.play(int(rng.choice(go.n_actions, p=weights / weights.sum())))
        yield game


@pytest.mark.parametrize(("size", "count"), [(2, 57), (3, 12_675)])
def test_tromps_counts_of_legal_positions(size, count):
    go, every = Go(size), np.array(list(product(range(3), repeat=size * size)))
    images = [every, *(every[:, each.cells] for each in go.symmetries)]
    codes = np.min(
        [each @ 3 ** np.arange(size * size) for each in (*images, *(-np.array(images) % 3))], axis=0
    )
    _, firsts, weights = np.unique(codes, return_index=True, return_counts=True)
    rest = go.observe(go.start(), 0)[go.n_cells :]
    is_legal = [not go.why_impossible(go.state_of(np.append(every[first], rest))) for first in firsts]
    assert weights[is_legal].sum() == count


def test_black_takes_all_of_3x3():
    go, states = Go(3, komi=8.5), {}

    def black_wins(state, depth):
        key = (
            go.observe(state, go.mover(state))[:-2].tobytes(),
            *(go.observe(state, 0)[-2:] == go.pass_action),
        )
        states[key] = state
        return wins_within(key, depth)

    @cache
    def wins_within(key, depth):
        if (result := go.result_for(state := states[key], 0)) != ONGOING or depth == 0:
            return result == WIN
        following = [go.after(state, action) for action in go.legal_actions(state)]
        if go.mover(state) == 1:
            return all(black_wins(each, depth - 1) for each in following)
        return any(black_wins(each, depth - 1) for each in sorted(following, key=promise)[:3])

    def promise(state):
        white = go.board(state) == 2
        return go.result_for(state, 0) != WIN, white.sum(), -go.board(state).ravel()[1::2].sum()

    assert black_wins(after(go, go.start(), "B2"), 24)


def test_a_ko_is_not_taken_back_at_once():
    go, state = position("""
        . X O .
        X O . O
        . X O .
        . . . .""")
    taken = after(go, state, "C3")
    assert go.board(taken)[1].tolist() == [1, 0, 1, 2]
    assert not go.mask(taken)[5]
    assert not go.masks_of(go.observe(taken, 1))[0, 5]
    assert go.board(after(go, taken, "D1 A1 B3"))[1].tolist() == [1, 2, 0, 2]


def test_a_snapback_is_no_ko():
    go, state = position("""
        . . O X .
        O O O X .
        X X X X .
        . . . . .
        . . . . .""")
    assert (
        go.board(after(go, state, "B5 A5 B5")).ravel().tolist()
        == cells_of("""
        . X . X .
        . . . X .
        X X X X .
        . . . . .
        . . . . .""").tolist()
    )


def test_suicide_is_illegal_unless_it_captures():
    go, state = position("""
        . O X .
        O X . .
        X . O O
        . O X .""")
    assert go.mask(state)[actions(go, "A4 D1")].tolist() == [True, False]
    assert go.board(after(go, state, "A4"))[:2, :2].tolist() == [[1, 0], [0, 1]]


def test_the_shared_liberties_of_a_seki_are_nobodys():
    go, state = position("""
        . X X X . O X
        O O O O O O X
        X X X X X X X
        . . . . . . .
        . . . . . . .
        . . . . . . .
        . . . . . . .""")
    assert go.score(state) == (3 + 9 + 28) - 7
    assert go.board(after(go, state, "A7 E7"))[0, :4].tolist() == [0] * 4
    assert not (go.board(after(go, state, "pass A7 E7")) == 2).any()
    go.auxiliary_target(after(go, state, "pass pass"), owners := np.zeros((7, 7), np.float32))
    assert owners[[0, 6]].tolist() == [[0, 1, 1, 1, 0, -1, 1], [1] * 7]


def test_a_triple_ko_may_not_go_round_and_the_move_that_would_counts_as_a_pass():
    go, state = position("""
        . X O . . . . . .
        X O . O . . . . .
        . X O . . . . . .
        . X O . . . . . .
        X . X O . . . . .
        . X O . . . . . .
        . X O . . . . . .
        X O . O . . . . .
        . X O . . . . . .""")
    black, white = (np.flatnonzero(go.board(state) == colour).tolist() for colour in (1, 2))
    black += [go.pass_action] * (len(white) - len(black))
    moves = [move for pair in zip(black, white, strict=True) for move in pair] + actions(go, "C8 B5 C2 B8 C5")
    [repeating] = actions(go, "B2")
    env = gym.make(GO, opponent=lambda board: 80)
    board, info = env.reset(options={"moves": moves})
    assert (go.masks_of(board)[0, repeating], info["action_mask"][repeating]) == (True, 0)
    board, _, ended, _, info = env.step(repeating)
    assert (ended, info["counted_as_pass"], board[-2:].tolist()) == (False, True, [80, go.pass_action])
    with pytest.raises(ValueError, match="repeats a position"):
        env.reset(options={"moves": [*moves, repeating]})


@pytest.mark.parametrize(("komi", "result"), [(8.5, WIN), (9, DRAW), (9.5, LOSS)])
def test_two_passes_end_the_game_and_komi_counts(komi, result):
    env = gym.make(GO, size=3, komi=komi, opponent=lambda board: 9)
    env.reset()
    assert [env.step(action)[1:4] for action in (4, 9)] == [(0, False, False), (result, True, False)]


@pytest.mark.parametrize(("size", "n_games"), [(3, 20), (5, 8), (9, 1)])
def test_random_games_agree_with_open_spiel_and_sgfmill(size, n_games):
    go = Go(size, komi=0.5)
    # Both count rows from the bottom.
    flipped = np.append(np.arange(go.n_cells).reshape(go.shape)[::-1], go.pass_action)
    for seed in range(n_games):
        spiel = pyspiel.load_game("go", {"board_size": size, "komi": 0.5}).new_initial_state()
        mill = boards.Board(size)
        for game in random_game(go, seed):
            spiel.apply_action(action := int(flipped[game.moves[-1]]))
            if action != go.pass_action:
                mill.play(*divmod(action, size), "wb"[game.mover])
            stones = [[(None, "b", "w")[cell] for cell in row] for row in go.board(game.state)[::-1]]
            assert stones == [[mill.get(row, column) for column in range(size)] for row in range(size)]
            assert go.score(game.state) == mill.area_score() - 0.5
            assert spiel.is_terminal() == (game.result_for(0) != ONGOING)
            if not spiel.is_terminal():
                assert sorted(flipped[go.legal_actions(game.state)]) == spiel.legal_actions()
        if spiel.is_terminal():
            assert game.result_for(0) == spiel.returns()[0]


@pytest.mark.skipif(not GNU_GO, reason="needs GNU Go")
@pytest.mark.parametrize(("size", "n_games"), [(3, 20), (7, 2)])
def test_legal_moves_agree_with_gnu_go_under_superko(size, n_games):
    go, commands, expected = Go(size), [f"boardsize {size}"], []
    for seed in range(n_games):
        commands.append("clear_board")
        for game in random_game(go, seed):
            commands += [
                f"play {'wb'[game.mover]} {go.action_name(game.moves[-1])}",
                f"1 all_legal {'bw'[game.mover]}",
            ]
            expected.append({go.action_name(action) for action in np.flatnonzero(game.mask[:-1])})
    answers = subprocess.check_output(
        [GNU_GO, "--mode", "gtp", "--chinese-rules", "--positional-superko"],
        input="\n".join(commands) + "\n",
        text=True,
    )
    assert [set(line.split()[1:]) for line in answers.splitlines() if line.startswith("=1")] == expected


def test_the_planes_show_liberties_captures_and_self_atari():
    go, state = position("""
        O X . . O
        . . . O .
        . . . . .
        X X . . .
        O . . . .""")
    go.planes(state, planes := np.zeros((go.n_planes, 5, 5), np.float32))
    marked = [" ".join(map(go.action_name, np.flatnonzero(plane))) for plane in planes]
    assert marked[:8] == ["B5 A2 B2", "A5 E5 D4 A1", "", "B5", "", "A5 A1", "E5", ""]
    assert marked[9:15] == ["A4 B1", "D5 E4", "", "", "", ""]


def test_rollouts_and_self_play_keep_their_eyes_and_pass_only_then():
    go, state = position("""
        . X .
        X X X
        . X .""")
    go.sensible_moves(state, mask := np.zeros(10, bool))
    assert (np.flatnonzero(mask).tolist(), go.random_move(state, 0.3)) == ([9], 9)
    go.sensible_moves(go.start(), mask := np.zeros(10, bool))
    assert mask.tolist() == [True] * 9 + [False]
    counts = np.bincount([go.random_move(go.start(), uniform) for uniform in (np.arange(156) + 0.5) / 156])
    assert counts / 156 == pytest.approx([1 / 9] * 9, abs=0.03)


def test_coordinates_skip_the_letter_i_and_star_points_are_where_players_expect_them():
    go = Go(19)
    assert [go.action_name(action) for action in (0, 8, 360)] == ["A19", "J19", "T1"]
    assert star_points(19) == list(product((3, 9, 15), repeat=2))
    assert star_points(9) == [(2, 2), (2, 6), (4, 4), (6, 2), (6, 6)]
    assert Go(2).text(Go(2).replay([1])[-1]) == " 2 . X\n 1 . .\n   A B"


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"size": 20}, "from 2 to 19"), ({"komi": 0.3}, "or a half"), ({"sise": 5}, "Did you mean 'size'")],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        gym.make(GO, **settings)


@pytest.mark.skipif(not GNU_GO, reason="needs GNU Go")
def test_captures_and_the_score_of_a_played_out_game_agree_with_gnu_go():
    go, rng = Go(7), np.random.default_rng(0)
    with GTPEngine([GNU_GO, "--mode", "gtp", "--chinese-rules", "--komi", go.komi]) as gnu_go:
        for _ in range(3):
            state = go.start()
            gnu_go.ask("boardsize 7")
            while go.result(state) == ONGOING:
                gnu_go.ask(
                    f"play {'bw'[state[-1]]} {go.action_name(move := go.random_move(state, rng.random()))}"
                )
                go.play(state, move)
                for cell, colour in enumerate("bw", 1):
                    stones = actions(go, gnu_go.ask(f"list_stones {colour}"))
                    assert sorted(stones) == np.flatnonzero(go.board(state) == cell).tolist()
            assert gnu_go.ask("final_score") == result_of(go.score(state))


@pytest.mark.parametrize(
    ("drawing", "lead"),
    [
        # Small letters are dead. A straight four lives, and a lone stone in a territory does not.
        (
            """
            . . . . O X .
            O O O O O X .
            X X X X X X .
            . . o . . X .
            X X X X X X X
            O O O O O O O
            . O . . x . .""",
            25 - 24,
        ),
        # Three stones inside a bulky five kill it, and so live.
        (
            """
            . X X o X .
            . X o o X .
            o o o X X X
            X X X X . X
            . X . X X .
            X X X . X X""",
            36,
        ),
    ],
    ids=["territories", "nakade"],
)
def test_dead_stones_are_judged_and_taken_off(drawing, lead):
    go, state = position(drawing.upper())
    count = judge(go, go.board(state))
    assert count.is_dead.ravel().tolist() == [cell.islower() for cell in drawing.split()]
    assert (count.lead, count.is_in_seki.any()) == (lead, False)


@pytest.mark.parametrize(
    "drawing",
    [
        # Small letters are in seki: first with no eye, and then with one each.
        """
        . x x x . o X
        o o o o o o X
        X X X X X X X
        . . . . . . .
        . . . . . . .
        . . . . . . .
        . . . . . . .""",
        """
        x . x . o . o
        x x x x o o o
        O O O O X X X
        . . . O X . .
        . O . O X . .
        . . . O X . X
        . . . O X . .""",
    ],
    ids=["no eyes", "an eye each"],
)
def test_a_seki_survives_the_count(drawing):
    go, state = position(drawing.upper())
    count = judge(go, go.board(state))
    assert count.is_in_seki.ravel().tolist() == [cell.islower() for cell in drawing.split()]
    assert (count.is_dead.any(), count.lead) == (False, go.score(state))
