"""The search agents' speed and strength, beside OpenSpiel's C++ `MCTSBot`."""

import importlib.util
import inspect
import shutil
import tempfile
from pathlib import Path

import gymnasium as gym
import numpy as np

from benchmarks.measuring import at_least, at_most, case, rates, versus
from rlnotes_agents import MCTS, Expectimax, arena
from rlnotes_envs.games.game_env import GameEnv

TIC_TAC_TOE, CONNECT_FOUR = "rlnotes/TicTacToe-v0", "rlnotes/ConnectFour-v0"
EXPLORATION = 1.4


def open_spiel_bot(name, n_simulations, seed, solve=False):
    import pyspiel

    game = pyspiel.load_game(name)
    evaluator = pyspiel.RandomRolloutEvaluator(1, seed)
    return game, pyspiel.MCTSBot(game, evaluator, EXPLORATION, n_simulations, 1000, solve, seed, False)


def our_search(env, size, repeats, agent_class=MCTS):
    def contender(seed):
        own_env = gym.make(env) if isinstance(env, str) else env
        model = agent_class(env=own_env, n_simulations=size, solve=False, exploration=EXPLORATION, seed=seed)
        board, _ = own_env.reset(seed=seed)
        return lambda: [model.predict(board) for _ in range(repeats)], repeats * size

    return contender


@case
def uct():
    for env_id, name, target, sizes, work in (
        (TIC_TAC_TOE, "tic_tac_toe", 3, (1000, 10_000, 100_000), 200_000),
        (CONNECT_FOUR, "connect_four", 15, (1000, 10_000, 100_000), 200_000),
        ("rlnotes/Othello-v0", "othello", 5, (1000,), 8000),
        ("rlnotes/Kalah-v0", "mancala", 2, (10_000,), 100_000),
        ("rlnotes/Go-v0", "go(board_size=9)", 2, (1000,), 8000),
    ):
        for size in sizes:

            def theirs(seed, name=name, size=size, repeats=max(work // size // 4, 1)):  # noqa: B008
                game, bot = open_spiel_bot(name, size, seed)
                return lambda: [bot.step(game.new_initial_state()) for _ in range(repeats)], repeats * size

            own, peer = rates(our_search(env_id, size, work // size), theirs)
            yield versus(f"{name}, {size:,} simulations a move", own, "OpenSpiel", peer, target)


@case
def uct_on_open_spiels_rules():
    import pyspiel
    from open_spiel.python.algorithms import mcts

    for name, size in (("tic_tac_toe", 1000), ("connect_four", 1000), ("othello", 200), ("backgammon", 10)):
        game = pyspiel.load_game(name)

        def theirs(seed, game=game, size=size):
            random_state, state = np.random.RandomState(seed), game.new_initial_state()
            evaluator = mcts.RandomRolloutEvaluator(1, random_state)
            bot = mcts.MCTSBot(game, EXPLORATION, size, evaluator, solve=False, random_state=random_state)
            while state.is_chance_node():
                state.apply_action(state.chance_outcomes()[0][0])
            return lambda: bot.step(state), size

        own, peer = rates(our_search(GameEnv(game), size, 1), theirs)
        yield versus(f"{name}, {size:,} simulations a move", own, "OpenSpiel's Python bot", peer, 1)


@case
def uct_in_a_users_copy():
    """A copy of mcts.py, unchanged, so that both do the same work."""
    with tempfile.TemporaryDirectory() as folder:
        path = shutil.copy(inspect.getfile(MCTS), Path(folder) / "my_mcts.py")
        specification = importlib.util.spec_from_file_location("my_mcts", path)
        specification.loader.exec_module(mine := importlib.util.module_from_spec(specification))
        own, original = rates(*(our_search(CONNECT_FOUR, 10_000, 20, each) for each in (mine.MCTS, MCTS)))
    yield versus("Connect Four, 10,000 simulations a move", own, "the original", original, 0.8)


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


class OpenSpielPlayer:
    """The C++ bot, as a player of OpenSpiel's own states."""

    def __init__(self, name, n_simulations, seed):
        self.game, self._bot = open_spiel_bot(name, n_simulations, seed, solve=True)

    def predict(self, observation):
        raise NotImplementedError

    def predict_state(self, state, action_masks=None):
        return self._bot.step(state)


@case(long=True)
def level_with_open_spiel():
    """Level means that an even score is not above our 95% interval."""
    for name in (
        "hex(board_size=5)",
        "breakthrough(rows=5,columns=5)",
        "clobber",
        "dots_and_boxes",
        "pig(winscore=20)",
    ):
        peer = OpenSpielPlayer(name, 100, 1)
        env = GameEnv(peer.game)
        match = arena(
            env, MCTS(env=env, n_simulations=100, exploration=EXPLORATION, seed=1), peer, 200, seed=1
        )
        yield at_least(
            f"{name}: {match.score:.1%} from {match.low:.1%}, so at most", 100 * match.high, 50, "%"
        )
