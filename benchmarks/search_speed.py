"""The search agents' speed and strength, beside OpenSpiel's C++ `MCTSBot`."""

import gymnasium as gym
import numpy as np

from benchmarks.measuring import at_least, at_most, case, rates, versus
from rlnotes_agents import MCTS, Expectimax, arena

TIC_TAC_TOE, CONNECT_FOUR = "rlnotes/TicTacToe-v0", "rlnotes/ConnectFour-v0"
EXPLORATION = 1.4


def open_spiel_bot(name, n_simulations, seed, solve=False):
    import pyspiel

    game = pyspiel.load_game(name)
    evaluator = pyspiel.RandomRolloutEvaluator(1, seed)
    return game, pyspiel.MCTSBot(game, evaluator, EXPLORATION, n_simulations, 1000, solve, seed, False)


@case
def uct():
    for env_id, name, target in ((TIC_TAC_TOE, "tic_tac_toe", 2), (CONNECT_FOUR, "connect_four", 8)):
        for size in (1000, 10_000, 100_000):
            repeats = 200_000 // size

            def ours(seed, env_id=env_id, size=size, repeats=repeats):
                model = MCTS(env=env_id, n_simulations=size, solve=False, exploration=EXPLORATION, seed=seed)
                board = np.zeros(model.observation_space.shape, int)
                return lambda: [model.predict(board) for _ in range(repeats)], repeats * size

            def theirs(seed, name=name, size=size, repeats=max(repeats // 4, 1)):  # noqa: B008
                game, bot = open_spiel_bot(name, size, seed)
                return lambda: [bot.step(game.new_initial_state()) for _ in range(repeats)], repeats * size

            own, peer = rates(ours, theirs)
            yield versus(f"{name}, {size:,} simulations a move", own, "OpenSpiel", peer, target)


@case
def expectimax_depth():
    for env_id in ("FrozenLake-v1", "rlnotes/CliffWalk-v0"):

        def at_depth(depth, env_id=env_id):
            def contender(seed):
                models = [Expectimax(env=env_id, depth=depth) for _ in range(20)]
                return lambda: [model.search(0) for model in models], 1

            return contender

        shallow, deep = rates(at_depth(10), at_depth(100))
        yield at_most(f"Time at depth 100 over time at depth 10, {env_id}", shallow / deep, 10, "×")


def open_spiel_player(n_simulations, solve):
    """It needs the moves, which it finds by taking the board apart from the top."""
    game, bot = open_spiel_bot("connect_four", n_simulations, 0, solve)

    def moves_to(columns, last_mover, dead_ends):
        heights = tuple(map(len, columns))
        if not any(heights):
            return []
        for index, column in enumerate(columns):
            if column and column[-1] == last_mover and heights not in dead_ends:
                earlier = moves_to(
                    [*columns[:index], column[:-1], *columns[index + 1 :]], 3 - last_mover, dead_ends
                )
                if earlier is not None:
                    return [*earlier, index]
        dead_ends.add(heights)
        return None

    def play(board):
        state = game.new_initial_state()
        for action in moves_to(
            [[cell for cell in column if cell] for column in board.reshape(6, 7)[::-1].T.tolist()], 2, set()
        ):
            state.apply_action(action)
        return bot.step(state)

    return play


@case(long=True)
def search_strength():
    for solve in (False, True):
        own = MCTS(env=CONNECT_FOUR, n_simulations=200, solve=solve, exploration=EXPLORATION, seed=0)
        match = arena(CONNECT_FOUR, own, open_spiel_player(200, solve), 4000)
        work = f"Against OpenSpiel, solve={solve}: {match.score:.1%} from {match.low:.1%}, so at most"
        yield at_least(work, 100 * match.high, 50, "%")
    learned = MCTS(env=gym.make(CONNECT_FOUR, plays="random"), n_simulations=200, seed=7).learn(5000)
    match = arena(CONNECT_FOUR, learned, MCTS(env=CONNECT_FOUR, n_simulations=200, seed=8), 400, seed=7)
    yield at_least(
        f"Learned rollouts against uniform ones: {match.score:.1%}, so at least", 100 * match.low, 50, "%"
    )
