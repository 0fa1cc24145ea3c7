"""The one Gymnasium environment for games."""

from copy import deepcopy
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from rlnotes_envs.checks import as_action, one_of, refuse_unknown
from rlnotes_envs.drawn_env import DrawnEnv
from rlnotes_envs.games.lookup import as_rules
from rlnotes_envs.games.players import Player
from rlnotes_envs.games.playthrough import RESIGN, Playthrough
from rlnotes_envs.games.rules import DRAW, LOSS, ONGOING, WIN, Mask, State
from rlnotes_envs.games.trial import try_out

if TYPE_CHECKING:
    from rlnotes_envs.rendering import Frame

Observation = NDArray[Any]


class GameEnv(DrawnEnv[Observation]):
    """A step is the agent's move and the opponent's replies. The end pays +1, 0 or −1. An illegal move loses.

    :param opponent: "random", "perfect", an agent, a `GTPEngine`, or a function of the board and, if it
        wants, the mask. From a list, one is drawn for each episode.
    :param plays: Whether the agent moves "first", "second", or either at "random".
    :param settings: Those of a `BoardGame`, such as its size.
    """

    metadata = {**DrawnEnv.metadata, "render_fps": 1}  # noqa: RUF012

    def __init__(
        self,
        game: Any,
        opponent: Any = "random",
        plays: str = "first",
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        self.rules = rules = as_rules(game, **settings)
        try_out(rules)
        super().__init__(rules.name, render_mode)
        self.opponent = opponent
        self.plays = one_of("plays", plays, ("first", "second", "random"))
        self.observation_space = deepcopy(rules.observation_space)
        self.action_space = gym.spaces.Discrete(rules.n_actions)  # type: ignore[assignment]
        self.playthrough = Playthrough(rules, np.random.default_rng(0))
        self.side = self.playthrough.mover
        """The player that the agent is, 0 or 1."""
        self._is_over = False

    @property
    def opponent(self) -> Any:
        """It can be assigned, and plays from the next episode on."""
        return self._opponent

    @opponent.setter
    def opponent(self, opponent: Any) -> None:
        mix = opponent if isinstance(opponent, list | tuple) and opponent else [opponent]
        self._players = [Player(self.rules, each) for each in mix]
        self._opponent = opponent

    @property
    def state(self) -> State:
        return self.playthrough.state

    def observe(self) -> Observation:
        return self.rules.observe(self.state, self.side)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """`options={"moves": [...]}` starts after those actions, with the agent to move."""
        refuse_unknown("reset's options", options or {}, ["moves"])
        super().reset(seed=seed)
        self._player = self._players[int(self.np_random.random() * len(self._players))]
        moves = options["moves"] if options else None
        game = Playthrough(self.rules, self.np_random, () if moves is None else moves)
        if moves is None and (
            self.plays == "second" or (self.plays == "random" and self.np_random.random() < 0.5)
        ):
            beginner = game.mover
            while game.mover == beginner and game.result_for(beginner) == ONGOING:
                if (action := self._player.move(game, self.np_random)) == RESIGN:
                    raise ValueError("The opponent resigned before the agent's first move.")
                if not game.mask[action]:
                    raise ValueError(f"The opponent's opening move, action {action}, is illegal.")
                game.play(action)
        self.rules.check_playable(game.state)
        self.playthrough, self.side, self._is_over = game, game.mover, False
        self._show()
        return self.observe(), self._info()

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        game, action = self.playthrough, as_action(action, self.rules.n_actions)
        if self._is_over:
            raise gym.error.ResetNeeded("The game is over. Call reset().")
        if (move := game.counts_as(action)) is None:
            return self._outcome(LOSS, illegal_move=True)
        remarks = {} if move == action else {"counted_as_pass": True}
        game.play(move)
        while (result := game.result_for(self.side)) == ONGOING and game.mover != self.side:
            self._show()
            if (action := self._player.move(game, self.np_random)) == RESIGN:
                return self._outcome(WIN, opponent_resigned=True, **remarks)
            if (reply := game.counts_as(action)) is None:
                return self._outcome(WIN, opponent_illegal_move=True, **remarks)
            game.play(reply)
        return self._outcome(result, **remarks)

    def close(self) -> None:
        for player in self._players:
            player.close()
        super().close()

    def action_masks(self) -> Mask:
        return self.playthrough.mask.copy()

    def _outcome(self, result: int, **remarks: bool) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        self._is_over = result != ONGOING
        # A game that was stopped at its longest has not reached an end of its own.
        is_cut = result == DRAW and self.playthrough.is_cut_short
        self._show()
        info = self._info() | {"illegal_move": False} | remarks
        return self.observe(), float(result) if self._is_over else 0.0, self._is_over != is_cut, is_cut, info

    def _paint(self) -> Frame:
        return self.rules.picture(self.state, self.playthrough.previous)

    def _as_text(self) -> str:
        return self.rules.text(self.state) + "\n"
