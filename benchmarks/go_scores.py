"""Matches against GNU Go, through `rlnotes gtp`: python -m benchmarks.go_scores [AGENT] --simulations 200"""

import random
import secrets
import shutil
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, NamedTuple

import typer
from scipy.stats import binomtest

from benchmarks.measuring import Result, at_least, case
from rlnotes_envs.games import ONGOING, Go, GTPEngine
from rlnotes_envs.games.go_count import judge
from rlnotes_envs.games.go_record import GoRecord, result_of
from rlnotes_envs.games.go_sgf import as_sgf
from rlnotes_envs.games.playthrough import Playthrough

GNU_GO = shutil.which("gnugo") or "/usr/games/gnugo"
OPTIONS = ("--mode", "gtp", "--level", 10, "--chinese-rules", "--capture-all-dead", "--positional-superko")
OURS = (sys.executable, "-c", "from rlnotes_zoo.cli import app; app()", "gtp")
SECONDS_TO_ANSWER = 300


class Outcome(NamedTuple):
    record: GoRecord
    is_won: bool
    is_disputed: bool
    """Whether GNU Go's own count names another winner."""
    seconds: list[float]
    """For each of our moves."""


class Strength(NamedTuple):
    wins: int
    low: float
    high: float
    words: str


def play_game(ours, side, seed, komi):
    """The count is the environment's, with every stone alive. An illegal move is an error."""
    go = Go(9, komi)
    game, record, seconds = Playthrough(go, None), GoRecord(go, komi), []
    with GTPEngine([GNU_GO, *OPTIONS, "--seed", seed], SECONDS_TO_ANSWER) as gnu_go:
        engines, order = [ours, gnu_go], -1 if side else 1
        engines, record.names = engines[::order], ["rlnotes", f"GNU Go, seed {seed}"][::order]
        for engine in engines:
            for command in ("boardsize 9", "clear_board", f"komi {komi}"):
                engine.ask(command)
        while game.result_for(0) == ONGOING:
            colour, started = "bw"[game.mover], time.perf_counter()
            vertex = engines[game.mover].ask(f"genmove {colour}")
            seconds += [time.perf_counter() - started] * (game.mover == side)
            if vertex.lower() == "resign":
                record.result = f"{'WB'[game.mover]}+R"
                return Outcome(record, game.mover != side, False, seconds)
            engines[1 - game.mover].ask(f"play {colour} {vertex}")
            record.play(game.mover, action := go.action_named(vertex))
            game.play(action)
        record.result = result_of(go.score(game.state))
        is_disputed = gnu_go.ask("final_score")[0] != record.result[0]
    return Outcome(record, record.result[0] == "BW"[side], is_disputed, seconds)


def against_gnu_go(agent=None, n_simulations=400, n_games=100, *, komi=7.5, settings=(), seed=None, out=None):
    """From the empty board, two games at a time, with Black in every other game.

    :param seed: GNU Go's in the first game. Each further game has the next. By default, a fresh one.
    :param out: The folder for the games that were not won.
    """
    seed, engines = 1 + secrets.randbelow(10**9) if seed is None else seed, {}
    pairs = [word for pair in (f"n_simulations={n_simulations}", *settings) for word in ("--set", pair)]
    command, out = [*OURS, *([agent] if agent else []), *pairs], Path(out or "runs/lost-to-gnu-go")

    def play(number):
        ours = engines.setdefault(threading.get_ident(), GTPEngine(command, SECONDS_TO_ANSWER))
        outcome = play_game(ours, number % 2, seed + number, komi)
        print(f"Game {number + 1}, as {'BW'[number % 2]}: {outcome.record.result}", file=sys.stderr)
        if not outcome.is_won or outcome.is_disputed:
            out.mkdir(parents=True, exist_ok=True)
            (out / f"seed-{seed + number}.sgf").write_bytes(as_sgf(outcome.record))
        return outcome

    pool = ThreadPoolExecutor(2)
    try:
        outcomes = list(pool.map(play, range(n_games)))
    finally:
        pool.shutdown(cancel_futures=True)
        for engine in engines.values():
            engine.close()
    wins = [each.is_won for each in outcomes]
    low, high = binomtest(sum(wins), n_games).proportion_ci(0.95, "wilson")
    seconds = sorted(each for outcome in outcomes for each in outcome.seconds[1:])
    words = (
        f"{sum(wins)} of {n_games} won ({low:.1%} to {high:.1%}): {sum(wins[::2])} as Black and "
        f"{sum(wins[1::2])} as White, with seeds from {seed}. "
        f"Different games: {len({tuple(each.record.moves) for each in outcomes})}. "
        f"GNU Go counts another winner in {sum(each.is_disputed for each in outcomes)}. "
        f"A move takes {seconds[len(seconds) // 2]:.2f} s at the median, and at most {seconds[-1]:.2f} s."
    )
    return Strength(sum(wins), low, high, words)


@case(long=True)
def go_against_gnu_go():
    for n_simulations, target in ((400, 97), (0, 60)):
        found = against_gnu_go(n_simulations=n_simulations)
        yield at_least(
            f"The shipped player, {n_simulations} simulations: {found.words}", found.wins, target, "%"
        )


def names_gnu_gos_dead_stones(size, seed):
    """At the end of a game of GNU Go against itself, which begins with up to 22 random moves."""
    go, options = (
        Go(size),
        ("--mode", "gtp", "--level", 1, "--never-resign", "--chinese-rules", "--seed", seed),
    )
    record = GoRecord(go, go.komi)
    with GTPEngine([GNU_GO, *options]) as gnu_go:
        for command in (f"boardsize {size}", f"komi {go.komi}"):
            gnu_go.ask(command)
        for action in random.Random(seed).sample(range(go.n_cells), 2 + seed % 6 * 4):
            if record.mask_for(record.mover)[action]:
                gnu_go.ask(f"play {'bw'[record.mover]} {go.action_name(action)}")
                record.play(record.mover, action)
        while [action for _, action in record.moves[-2:]] != [go.pass_action] * 2:
            record.play(record.mover, go.action_named(gnu_go.ask(f"genmove {'bw'[record.mover]}")))
        dead = sorted(map(go.action_named, gnu_go.ask("final_status_list dead").split()))
    return dead == judge(go, record.board).is_dead.ravel().nonzero()[0].tolist()


@case(long=True)
def go_dead_stones():
    for size, seeds in ((9, range(101, 201)), (13, range(1, 9)), (19, range(1, 3))):
        n_same = sum(names_gnu_gos_dead_stones(size, seed) for seed in seeds)
        yield Result(
            f"The same dead stones as GNU Go, {size}×{size}", "", "", f"{n_same} of {len(seeds)}", "", None
        )


def main(
    agent: Annotated[str | None, typer.Argument(help="As for rlnotes gtp.")] = None,
    simulations: int = 400,
    games: Annotated[int, typer.Option(min=1)] = 100,
    komi: float = 7.5,
    settings: Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE")] = None,
    seed: Annotated[int | None, typer.Option(min=1, help="GNU Go's first. By default, a fresh one.")] = None,
    out: Annotated[Path, typer.Option(help="For the lost games, as SGF.")] = Path("runs/lost-to-gnu-go"),
):
    print(
        against_gnu_go(
            agent, simulations, games, komi=komi, settings=settings or (), seed=seed, out=out
        ).words
    )


if __name__ == "__main__":
    typer.run(main)
