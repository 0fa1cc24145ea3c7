"""What AlphaGo and AlphaZero learn."""

import re
import time
from pathlib import Path

from benchmarks.measuring import Result, at_least, at_most, case
from rlnotes_agents import MCTS, AlphaGo, AlphaZero, arena
from rlnotes_envs.games import ONGOING, ConnectFour, as_rules
from rlnotes_zoo import load_trained
from rlnotes_zoo.lessons.search import mistakes

TIC_TAC_TOE, CONNECT_FOUR = "rlnotes/TicTacToe-v0", "rlnotes/ConnectFour-v0"
RULES = as_rules(ConnectFour)


@case(long=True)
def alpha_tic_tac_toe():
    for agent_class in (AlphaGo, AlphaZero):
        for seed in range(1, 6):
            name, started = f"{agent_class.__name__}, seed {seed}", time.perf_counter()
            model = agent_class(env=TIC_TAC_TOE, seed=seed).learn(50_000)
            yield at_most(f"{name}: learn(50_000)", time.perf_counter() - started, 60, " s")
            yield at_most(f"{name}: mistakes in 4,520 positions", mistakes(model), 0, "%")
            if agent_class is AlphaZero:
                model.n_simulations = 0
                yield at_least(f"{name}: the network alone", 100 - mistakes(model), 95, "%")


def one_move_ahead(model):
    """A player that takes the move which the value network likes best."""

    def play(board):
        [position], _ = RULES.states_of(board)

        def worth(action):
            following = RULES.after(position, action)
            result = RULES.result(following)
            return -(
                model.network_value(RULES.observe(following, following[-1])) if result == ONGOING else result
            )

        return max(RULES.legal_actions(position), key=worth)

    return play


@case(long=True)
def alphago_parts():
    def searching(mixing):
        return load_trained("AlphaGo", CONNECT_FOUR, n_simulations=200, mixing=mixing)

    model = searching(0.5)
    for name, player, target in (
        ("λ = 0", searching(0), None),
        ("λ = 0.5", model, 80),
        ("λ = 1", searching(1), None),
        ("The imitating policy alone", lambda board: model.priors(board).argmax(), None),
        ("The improved policy alone", lambda board: model.improved_priors(board).argmax(), None),
        ("The value network alone", one_move_ahead(model), None),
    ):
        match = arena(CONNECT_FOUR, player, MCTS(env=CONNECT_FOUR, n_simulations=200, seed=5), 400, seed=5)
        work = f"{name}: {match.score:.1%} ({match.low:.1%} to {match.high:.1%})"
        yield at_least(work, 100 * match.low, target, "%") if target else Result(work, "", "", "", "", None)


def register_gomoku():
    """The example in the docs."""
    page = (Path(__file__).parents[1] / "docs/games.md").read_text(encoding="utf-8")
    [code] = [
        block for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if "class Gomoku" in block
    ]
    exec(code, {"__name__": "gomoku"})


def five_minutes_of(env_id, n_moves, seed=11):
    """With the defaults. The five minutes include compiling, and end the run even if moves are left."""
    deadline, model = time.perf_counter() + 300, AlphaZero(env=env_id, seed=seed)
    model.learn(n_moves, lambda *_: time.perf_counter() < deadline)
    seconds, model.n_simulations = time.perf_counter() + 300 - deadline, 200
    match = arena(env_id, model, MCTS(env=env_id, n_simulations=200, seed=seed), 200, seed=seed)
    work = f"{model.num_timesteps:,} moves in {seconds:.0f} s; wins, draws and losses {match[:3]}"
    yield at_least(work, match.wins / 2, 90, "%")


@case(long=True)
def alphazero_othello():
    yield from five_minutes_of("rlnotes/Othello-v0", 400_000)


@case(long=True)
def alphazero_kalah():
    yield from five_minutes_of("rlnotes/Kalah-v0", 1_500_000)


@case(long=True)
def alphazero_gomoku():
    register_gomoku()
    yield from five_minutes_of("mine/Gomoku-v0", 300_000)
