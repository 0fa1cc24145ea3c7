import _thread
import threading
from functools import cache

import gymnasium as gym
import numpy as np
import pytest

from rlnotes_agents import MCTS, Expectimax, arena, record
from rlnotes_envs import register_game
from rlnotes_envs.games import ONGOING, ConnectFour, TicTacToe, as_rules
from rlnotes_envs.games.players import perfect_value
from rlnotes_zoo.lessons.search import RULES, unfinished_positions
from tests.helpers import CONNECT_FOUR, TIC_TAC_TOE, Chomp, board

both_agents = pytest.mark.parametrize("agent_class", [MCTS, Expectimax])
EMPTY, FOUR = np.zeros(42, int), as_rules(ConnectFour)


@cache
def worth(*state):
    """Of perfect play, where a quicker win is worth more."""
    position = np.array(state)
    if (result := RULES.result(position)) != ONGOING:
        return result
    return max(-0.99 * worth(*RULES.after(position, action)) for action in RULES.legal_actions(position))


@both_agents
def test_a_best_move_in_every_position_and_the_quickest_win(agent_class):
    positions = unfinished_positions()
    actions, _ = agent_class(env=TIC_TAC_TOE, seed=0).predict(
        [RULES.observe(each, each[-1]) for each in positions]
    )
    for position, action in zip(positions, actions.tolist(), strict=True):
        got = -0.99 * worth(*RULES.after(position, action))
        assert got == worth(*position) or worth(*position) < 0


@both_agents
@pytest.mark.parametrize(("text", "move"), [("XX..O....", 2), ("XOX.O.X..", 7)])
def test_blocks_and_wins_at_once(agent_class, text, move):
    assert agent_class(env=TIC_TAC_TOE).predict(board(text))[0] == move


@both_agents
def test_whatever_is_called_proven_is_true(agent_class):
    model = agent_class(
        env=TIC_TAC_TOE, seed=0, **{"n_simulations": 60} if agent_class is MCTS else {"depth": 4}
    )
    n_proofs = 0
    for position in unfinished_positions()[::7]:
        result = model.search(RULES.observe(position, position[-1]))
        for action in np.flatnonzero(result.is_proven).tolist():
            n_proofs += 1
            assert result.values[action] == -perfect_value(RULES, RULES.after(position, action))
    assert n_proofs > 1000


def test_expectimax_scores_191_of_192_against_the_random_player():
    model = Expectimax(env=TIC_TAC_TOE, opponent="random")

    def expected(position):
        view = RULES.after(position, model.predict(RULES.observe(position, position[-1]))[0].item())
        if (result := RULES.result(view)) != ONGOING:
            return -result
        replies = [RULES.after(view, action) for action in RULES.legal_actions(view)]
        return np.mean(
            [expected(each) if RULES.result(each) == ONGOING else RULES.result(each) for each in replies]
        )

    assert expected(RULES.start()) == pytest.approx(191 / 192)
    assert np.max(model.search(np.zeros(9, int)).values) == pytest.approx(191 / 192)


def test_an_evaluator_and_a_given_opponent():
    def evaluator(mine, theirs):
        return 0.5 * (mine >> 8 & 1) - 0.25 * (theirs >> 7 & 1)

    def likes_cell_seven(mine, theirs, action):
        return 7.0 if action == 7 else 1.0

    values = Expectimax(env=TIC_TAC_TOE, depth=2, evaluator=evaluator, opponent=likes_cell_seven).q_values(
        [0] * 9
    )
    assert values[[0, 7, 8]] == pytest.approx([-0.125, 0, 0.375])


def test_pruning_changes_no_value():
    def evaluator(mine, theirs):
        return (mine * 31 + theirs * 17) % 101 / 101 - 0.5

    def minimax(position, depth):
        if (result := FOUR.result(position)) != ONGOING:
            return result
        if depth == 0:
            return evaluator(*position.tolist()[:2])
        return max(
            -minimax(FOUR.after(position, action), depth - 1) for action in FOUR.legal_actions(position)
        )

    position = FOUR.replay([3, 3, 2, 4, 4])[-1]
    result = Expectimax(env=CONNECT_FOUR, depth=5, evaluator=evaluator).search(
        FOUR.observe(position, position[-1])
    )
    assert result.values == pytest.approx([-minimax(FOUR.after(position, action), 4) for action in range(7)])
    assert result.visits.sum() < 7**5 / 2
    end = FOUR.replay([3, 3, 2, 4, 4, *result.best_line])[-1]
    assert -evaluator(*end.tolist()[:2]) == pytest.approx(result.values.max())


def test_the_tree_as_data():
    result = MCTS(env=CONNECT_FOUR, n_simulations=500, solve=False, seed=0).search(EMPTY)
    assert result.visits.sum() == 500
    assert result.action == result.visits.argmax() == result.best_line[0]
    assert result.priors == pytest.approx([1 / 7] * 7)
    assert result.child(result.action).visits.sum() == result.visits.max() - 1
    by_value = MCTS(env=CONNECT_FOUR, n_simulations=30, choose_by="value", seed=0).search(EMPTY)
    assert by_value.values[by_value.action] == by_value.values.max()


def test_one_simulation_is_a_random_move_and_a_uniform_rollout():
    # Of uniformly random games, the first player wins 737 and loses 363 in 1,260.
    model = MCTS(env=TIC_TAC_TOE, n_simulations=1, seed=0)
    results = [model.search(np.zeros(9, int)) for _ in range(6000)]
    assert np.mean([result.values[result.action] for result in results]) == pytest.approx(
        374 / 1260, abs=0.04
    )
    assert np.bincount([result.action for result in results]) / 6000 == pytest.approx([1 / 9] * 9, abs=0.02)
    assert model.predict(board("XOXXOOOX."))[0] == 8


def test_a_full_tree_stops_growing_and_still_finds_the_move():
    position = FOUR.replay([3, 0, 3, 0, 3])[-1]
    model = MCTS(env=CONNECT_FOUR, max_megabytes=0.01, solve=False, seed=0)
    result = model.search(FOUR.observe(position, position[-1]))
    assert (result.is_full, result.visits.sum(), result.action) == (True, 10_000, 3)


@both_agents
def test_a_budget_in_seconds_ends_and_gives_a_move(agent_class):
    position = FOUR.replay([3, 0, 3, 0, 3])[-1]
    assert agent_class(env=CONNECT_FOUR, seconds=0.1).predict(FOUR.observe(position, position[-1]))[0] == 3
    assert agent_class(env=CONNECT_FOUR, seconds=0).predict(EMPTY)[0] in range(7)


@both_agents
def test_a_long_search_answers_ctrl_c(agent_class):
    agent_class(env=CONNECT_FOUR).predict(EMPTY)
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        agent_class(env=CONNECT_FOUR, seconds=1000).predict(EMPTY)


@both_agents
@pytest.mark.parametrize(
    ("env_id", "observation", "message"),
    [
        (TIC_TAC_TOE, board("XXXOO...."), "finished: the player to move has lost"),
        (TIC_TAC_TOE, board("XOXXOOOXX"), "finished: it is a draw"),
        (TIC_TAC_TOE, [1, 0, 0, 0, 0, 0, 0, 0, 0], "impossible: the player to move has 1 stones"),
        (TIC_TAC_TOE, board("XXXOO.O.."), "impossible: a move was made after a win"),
        (CONNECT_FOUR, [2] + [0] * 41, "floats"),
        (CONNECT_FOUR, [0] * 28 + [1] + [0] * 6 + [2] + [0] * 6, "no order of moves"),
        (TIC_TAC_TOE, [3] * 9, "0 for empty"),
        (TIC_TAC_TOE, [0] * 8, "9 numbers"),
    ],
)
def test_a_bad_position_says_why(agent_class, env_id, observation, message):
    with pytest.raises(ValueError, match=message):
        agent_class(env=env_id).predict(observation)


@both_agents
def test_a_users_game_is_searched_saved_and_drawn(agent_class):
    register_game("mine/Chomp-v0", Chomp)
    agent_class(env="mine/Chomp-v0", seed=0, **{"depth": 12} if agent_class is Expectimax else {}).save(
        "chomp"
    )
    model = agent_class.load("chomp")
    # By stealing the second player's strategy, the first always wins at Chomp.
    assert arena(Chomp, model, "perfect", 10, opening_moves=0)[:3] == (5, 0, 5)
    assert record(model, "mine/Chomp-v0", "chomp.gif").exists()


def test_learned_rollouts_beat_uniform_ones_and_survive_a_save():
    MCTS(env=gym.make(CONNECT_FOUR, plays="random"), n_simulations=200, seed=0).learn(3000).save("learned")
    assert (
        arena(CONNECT_FOUR, MCTS.load("learned"), MCTS(env=CONNECT_FOUR, n_simulations=200, seed=1), 400).low
        > 0.5
    )


def test_imitating_given_games_finds_their_frequencies():
    model = MCTS(env=CONNECT_FOUR, learning_rate=0.01, seed=0).imitate([[3]] * 3 + [[0]], epochs=2000)
    strengths = np.exp(model.rollout_weights[2:])
    assert (strengths / strengths.sum())[[0, 3]] == pytest.approx([0.25, 0.75], abs=0.03)
    with pytest.raises(ValueError, match="Move 7, action 3, is illegal"):
        model.imitate([[3] * 7])


def test_a_sure_estimate_is_no_proof_and_never_beats_a_win():
    def likes_the_middle(mine, theirs):
        return 1.0 if mine >> 21 & 1 else -1.0

    position = FOUR.replay([0, 6, 0, 6, 0, 5])[-1]
    result = Expectimax(env=CONNECT_FOUR, depth=1, evaluator=likes_the_middle).search(
        FOUR.observe(position, position[-1])
    )
    assert (result.action, result.is_proven.sum()) == (0, 1)


def test_a_users_game_of_the_same_name_leaves_ours_alone():
    MCTS(env=TIC_TAC_TOE).save("model")
    type("TicTacToe", (Chomp,), {})
    assert MCTS.load("model").rules.game is TicTacToe
