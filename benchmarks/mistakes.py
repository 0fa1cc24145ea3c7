"""How often a Connect Four player picks a move whose outcome is worse than the best on offer."""

import csv
from collections import defaultdict
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import rlnotes_agents
from rlnotes_envs.games import ONGOING, ConnectFour, as_rules

RULES = as_rules(ConnectFour)
RANKS = {"-": -2, "L": -1, "D": 0, "W": 1}
PHASES = {"opening": (4, 14), "middle": (14, 28), "end": (28, 38)}


def read_positions(path):
    """Yields (set, position, outcomes). `moves` has columns from 1, and `outcomes` W, D, L or - for each."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = csv.DictReader(file, skipinitialspace=True)
        if not {"moves", "outcomes"} <= set(rows.fieldnames or ()):
            raise ValueError(f"{path} must begin with the comma-separated header: set,moves,outcomes")
        for row in rows:
            moves, outcomes = ((row[name] or "").strip().upper() for name in ("moves", "outcomes"))
            if not moves and not outcomes:
                continue
            try:
                if moves.strip("1234567"):
                    raise ValueError(f"moves must be columns from 1 to 7, not {moves!r}.")
                position = RULES.replay([int(column) - 1 for column in moves])[-1]
                RULES.check_playable(position)
                open_columns = [column for column, letter in enumerate(outcomes) if letter in "WDL"]
                if len(outcomes) != ConnectFour.n_actions or open_columns != RULES.legal_actions(position):
                    raise ValueError(
                        "outcomes needs W, D or L for each open column, and - for each full one."
                    )
            except ValueError as error:
                raise ValueError(f"{path}, line {rows.line_num}: {error}") from None
            yield (row.get("set") or "all").strip(), position, outcomes


def solve_new_positions(count, seed):
    """Positions from random games in which nobody ends the game, solved by BitBully."""
    from bitbully import BitBully, Board

    solver, rng = BitBully(), np.random.default_rng(seed)
    for phase, (fewest, most) in PHASES.items():
        found = 0
        while found < count:
            moves, position = [], RULES.start()
            for _ in range(rng.integers(fewest, most)):
                quiet = [
                    action
                    for action in RULES.legal_actions(position)
                    if RULES.result(RULES.after(position, action)) == ONGOING
                ]
                if not quiet:
                    break
                moves.append(int(rng.choice(quiet)))
                position = RULES.after(position, moves[-1])
            else:
                scores, found = solver.score_all_moves(Board(moves)), found + 1
                letters = (
                    "LDW"[np.sign(scores[column]) + 1] if column in scores else "-" for column in range(7)
                )
                yield phase, position, "".join(letters)


def mistake_rates(model, solved):
    mistakes = defaultdict(list)
    actions, _ = model.predict(
        [RULES.observe(state, state[-1]) for _, state, _ in solved], deterministic=True
    )
    for (name, _, outcomes), action in zip(solved, actions, strict=True):
        ranks = [RANKS.get(letter, RANKS["-"]) for letter in outcomes]
        mistakes[name].append(ranks[action] < max(ranks))
    return {name: (float(np.mean(each)), len(each)) for name, each in mistakes.items()}


def main(
    agent: Annotated[str, typer.Option(help="A class in rlnotes_agents.")] = "MCTS",
    checkpoint: Annotated[Path | None, typer.Option(help="Untrained by default.")] = None,
    simulations: Annotated[int, typer.Option(help="For an agent that has n_simulations.")] = 600,
    positions: Annotated[Path | None, typer.Option(help="A CSV file: set,moves,outcomes.")] = None,
    count: Annotated[int, typer.Option(help="With no file: new positions for each phase.")] = 300,
    seed: int = 0,
):
    try:
        agent_class = getattr(rlnotes_agents, agent)
        model = (
            agent_class.load(checkpoint)
            if checkpoint
            else agent_class(env="rlnotes/ConnectFour-v0", seed=seed)
        )
        if hasattr(model, "n_simulations"):
            model.n_simulations = simulations
        solved = list(read_positions(positions) if positions else solve_new_positions(count, seed))
        found = mistake_rates(model, solved)
    except (AttributeError, ValueError, OSError) as error:
        raise SystemExit(f"Error: {error}") from None
    for name, (rate, size) in found.items():
        print(f"{name:16} {rate:6.1%} of {size:,}")


if __name__ == "__main__":
    typer.run(main)
