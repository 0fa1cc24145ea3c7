"""A PettingZoo game. Not every one keeps its position when copied, so a state is the list of moves."""

import random
import threading
import zlib
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
from gymnasium.utils.env_checker import data_equivalence
from numpy.typing import NDArray

from rlnotes_envs.games.board_game import as_rows
from rlnotes_envs.games.outside import WHAT_FITS, OutsideRules
from rlnotes_envs.games.rules import MOST_MOVES, ONGOING, Mask

if TYPE_CHECKING:
    from rlnotes_envs.rendering import Frame

Moves = list[int]
N_TRIAL_GAMES, ENOUGH_TRIAL_MOVES, N_OPENING_MOVES = 10, 300, 8
SYMBOLS = "XOabcdefghijklmnopqrstuvwxyz"


class Replay(threading.local):
    """An environment for each thread, which is reset and stepped to wherever it is needed."""

    def __init__(self, make: Callable[[], Any], seed: int) -> None:
        self.env, self._seed = make(), seed
        self._moves: Moves | None = None
        self.returns = [0.0, 0.0]

    def to(self, moves: Moves) -> Any:
        env, done = self.env, self._moves
        if done != moves:
            # Ctrl-C in the middle of a step must not leave a position that passes for another.
            self._moves = None
            if done is None or done != moves[: len(done)]:
                env.reset(seed=self._seed)
                done, self.returns = [], [0.0, 0.0]
            for action in moves[len(done) :]:
                env.step(action)
                for player, agent in enumerate(env.possible_agents):
                    self.returns[player] += env.rewards.get(agent, 0)
            self._moves = moves.copy()
        return env


class PettingZooRules(OutsideRules):
    longest_game = MOST_MOVES

    def __init__(self, make: Callable[[], Any]) -> None:
        self.make, self._replay = make, Replay(make, seed=0)
        env = self._replay.env
        if not hasattr(env, "possible_agents"):
            raise TypeError(f"A function for a game must make a PettingZoo environment, not {env!r}.")
        self.name = getattr(env, "metadata", {}).get("name", type(env.unwrapped).__name__)
        self._agents = list(env.possible_agents)
        self._check_spaces(env)
        self.n_actions = int(env.action_space(self._agents[0]).n)
        # PettingZoo does not tell a game's settings, so the way that it plays stands for them.
        key = f"PettingZoo/{self.name}/{zlib.crc32(repr(self._trial_games()).encode()):08x}"
        super().__init__(self.name, key, self.n_actions, self._planes([], 0).shape)

    def start(self) -> Moves:
        return []

    def play(self, state: Moves, action: int) -> None:
        state.append(int(action))

    def mover(self, state: Moves) -> int:
        return self._agents.index(self._replay.to(state).agent_selection)

    def legal_moves(self, state: Moves, mask: Mask) -> None:
        env = self._replay.to(state)
        sources = env.observe(env.agent_selection), env.infos.get(env.agent_selection)
        found = [
            each["action_mask"] for each in sources if isinstance(each, Mapping) and "action_mask" in each
        ]
        mask[:] = found[0] if found else True

    def random_move(self, state: Moves, uniform: float) -> int:
        actions = self.legal_actions(state)
        return actions[int(uniform * len(actions))]

    def result(self, state: Moves) -> int:
        env = self._replay.to(state)
        if not (any(env.terminations.values()) or any(env.truncations.values())):
            return ONGOING
        mover, returns = self.mover(state), self._replay.returns
        return int(np.sign(returns[mover] - returns[1 - mover]))

    def tensor(self, state: Moves, player: int) -> NDArray[np.float32]:
        return self._planes(state, player).ravel()

    def text(self, state: Moves) -> str:
        """The game's own with render_mode="ansi". Otherwise each cell shows the first plane that marks it."""
        if getattr(env := self._replay.to(state), "render_mode", None) == "ansi":
            return str(env.render()).rstrip()
        planes = self._planes(state, 0)
        if planes.ndim != 3 or len(planes) == 1:
            return as_rows([[f"{value:g}" for value in row] for row in planes.reshape(-1, planes.shape[-1])])
        symbols = np.full(self.shape, ".")
        for symbol, plane in zip(SYMBOLS, planes[~planes.all(axis=(1, 2))], strict=False):
            symbols[(symbols == ".") & (plane != 0)] = symbol
        return as_rows(symbols.tolist())

    def picture(self, state: Moves, previous: Moves | None = None) -> Frame:
        if getattr(env := self._replay.to(state), "render_mode", None) == "rgb_array":
            return np.array(env.render())
        return super().picture(state, previous)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PettingZooRules) and other.make == self.make

    def __hash__(self) -> int:
        return hash(self.key)

    def __reduce__(self) -> tuple[Any, ...]:
        return PettingZooRules, (self.make,)

    def _planes(self, state: Moves, player: int) -> NDArray[np.float32]:
        """PettingZoo's boards have their planes last. Any other observation is flattened."""
        env, agent = self._replay.to(state), self._agents[player]
        observation, space = env.observe(agent), env.observation_space(agent)
        if isinstance(space, gym.spaces.Dict) and "observation" in space.spaces:
            observation, space = observation["observation"], space["observation"]
        if isinstance(space, gym.spaces.Box) and len(space.shape) in (2, 3):
            return np.moveaxis(np.atleast_3d(np.asarray(observation, np.float32)), -1, 0)
        return np.asarray(gym.spaces.flatten(space, observation), np.float32)

    def _unfit(self, reason: str) -> ValueError:
        return ValueError(f"PettingZoo's {self.name} {reason}. {WHAT_FITS}")

    def _check_spaces(self, env: Any) -> None:
        if not hasattr(env, "agent_iter"):
            raise self._unfit("is a parallel environment, with simultaneous moves")
        if len(self._agents) != 2:
            raise self._unfit(f"has {len(self._agents)} player{'s' * (len(self._agents) != 1)}")
        first, second = map(env.action_space, self._agents)
        if not (isinstance(first, gym.spaces.Discrete) and first.start == 0 and first == second):
            raise ValueError(
                f"Both players of {self.name} need the same Discrete(n), not {first} and {second}."
            )
        if getattr(env, "render_mode", None) == "human":
            raise ValueError(f'Make {self.name} without render_mode="human": it would draw every simulation.')

    def _trial_games(self) -> list[tuple[Moves, int]]:
        """PettingZoo does not declare a game's kind either, so a few random games must show it."""
        games, chooser = list[tuple[Moves, int]](), random.Random(0)
        is_seen: dict[int, bool] = {}
        while len(games) < N_TRIAL_GAMES and sum(len(moves) for moves, _ in games) < ENOUGH_TRIAL_MOVES:
            moves, reseeded = Moves(), Replay(self.make, seed=1 + len(games))
            while self.result(moves) == ONGOING and len(moves) < self.longest_game:
                if not data_equivalence(reseeded.to(moves).last(), self._replay.to(moves).last()):
                    raise self._unfit("has cards or dice, whose outcomes PettingZoo does not list")
                mover, actions = self.mover(moves), self.legal_actions(moves)
                if len(moves) < N_OPENING_MOVES and len(actions) > 1 and not is_seen.get(mover):
                    one, other = (
                        self._planes([*moves, each], 1 - mover) for each in chooser.sample(actions, 2)
                    )
                    is_seen[mover] = not np.array_equal(one, other)
                moves.append(chooser.choice(actions))
            games.append((moves, self.result(moves)))
            if not np.isclose(sum(self._replay.returns), 0):
                raise self._unfit(f"is not zero-sum: a game paid {self._replay.returns}")
        if not all(is_seen.values()):
            raise self._unfit("hides a player's moves from the other")
        return games
