"""The agent that plays each size of board. It is loaded only when it is needed."""

import json
import sys
import threading
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from rlnotes_envs.games import Go
from rlnotes_envs.games.go_player import GoMove, choose_move
from rlnotes_envs.games.go_record import GoRecord
from rlnotes_envs.games.lookup import rules_with_key
from rlnotes_zoo.names import agent_named
from rlnotes_zoo.user_code import names_code

GO = "rlnotes/Go-v0"
MOST_BYTES_TO_PEEK = 10_000_000


class GoAgents:
    """:param who: A name, a checkpoint or a run's folder. None is the shipped AlphaZero, or else MCTS."""

    def __init__(self, who: str | None, settings: dict[str, Any]) -> None:
        self._settings, self._lock = dict(settings), threading.Lock()
        self._seed = self._settings.pop("seed", None)
        self._loaded: dict[int, Any] = {}
        path = Path(who or "").expanduser()
        is_path = who and not names_code(who) and (path.exists() or path.suffix or len(path.parts) > 1)
        self._who = agent_named(who) if who and not is_path else who
        self._own_rules = _rules_in(path) if is_path else None
        self.usual_rules = self._own_rules or Go()

    def check_size(self, size: int) -> None:
        """Wherever it can, it answers without loading the agent."""
        if size != self.usual_rules.size and self._who not in (None, "MCTS", "Expectimax"):
            if self._own_rules:
                raise ValueError(f"{self._who} plays only on {self._own_rules.size}×{self._own_rules.size}.")
            with self._lock:
                self.agent_for(size)

    def move(self, record: GoRecord, player: int, seconds: float | None = None) -> GoMove:
        """:param seconds: A limit for the search, besides the agent's own."""
        size = record.go.shape[0]
        with self._lock:
            agent = self.agent_for(size)
            own_limit = getattr(agent, "seconds", None)
            if seconds is not None:
                agent.seconds = seconds if own_limit is None else min(seconds, own_limit)
            try:
                state, legal = record.state_for(player), record.mask_for(player)
                return choose_move(Go(size), agent, state, legal, dead_stones_may_count=True)
            finally:
                agent.seconds = own_limit

    def warm_up(self, size: int) -> None:
        """Load and compile. An error will come again at the first move, where it can be answered."""
        with suppress(Exception):
            self.move(GoRecord(Go(size), 0), 0, seconds=0)

    def agent_for(self, size: int) -> Any:
        if size not in self._loaded:
            self._loaded[size] = self._load(self.usual_rules if size == self.usual_rules.size else Go(size))
            self._loaded[size].set_random_seed(self._seed)
        return self._loaded[size]

    def _load(self, go: Go) -> Any:
        from rlnotes_zoo.finding import find
        from rlnotes_zoo.shipped import all_shipped, load_trained

        if self._who is None and not go.settings and ("AlphaZero", GO) in all_shipped():
            return load_trained("AlphaZero", GO, **self._settings)
        if self._who is None:
            print(f"No trained player ships for {go.size}×{go.size}, so MCTS plays.", file=sys.stderr)
        return find(self._who or "MCTS", GO, go.settings, self._settings).model


def _rules_in(path: Path) -> Go | None:
    """Those that a search agent's checkpoint names. Of any other file, loading will tell."""
    if not path.exists():
        raise FileNotFoundError(f"There is no run or checkpoint at {path}.")
    try:
        with (
            zipfile.ZipFile(path / "model.zip" if path.is_dir() else path) as archive,
            archive.open("data") as data,
        ):
            key = json.loads(data.read(MOST_BYTES_TO_PEEK))["_game_name"]
            rules = key and rules_with_key(key)
    except OSError, zipfile.BadZipFile, KeyError, TypeError, ValueError:
        return None
    if not isinstance(rules, Go):
        raise ValueError(f"{path} plays {key or 'no game'}, and not Go.")
    return rules
