"""The trained agents in trained/. `python -m rlnotes_zoo.shipped AGENT ENV_ID` makes one anew."""

from pathlib import Path
from typing import Any

import typer

import rlnotes_agents
from rlnotes_agents.common.base_agent import BaseAgent
from rlnotes_zoo.configuration import RunConfig
from rlnotes_zoo.names import FAMILIES

FOLDER = Path(__file__).parent / "trained"


def file_name(agent: str, env_id: str) -> str:
    return f"{agent}_{env_id.replace('/', '_')}.zip"


def all_shipped() -> list[tuple[str, str]]:
    """The agent and the environment's id, for each."""
    return [
        (agent, "/".join(rest))
        for agent, *rest in (file.stem.split("_") for file in sorted(FOLDER.glob("*.zip")))
    ]


def load_trained(agent: str | type, env_id: str, **settings: Any) -> Any:
    """An agent that ships with rlnotes, such as `load_trained("AlphaZero", "rlnotes/ConnectFour-v0")`.

    :param settings: Saved settings to change, as for `load`.
    """
    agent = agent if isinstance(agent, str) else agent.__name__
    if (agent, env_id) not in all_shipped():
        known = "; ".join(map(" on ".join, all_shipped()))
        raise ValueError(f"There is no trained {agent} for {env_id}. There are {known}.")
    agent_class: type[BaseAgent] = getattr(rlnotes_agents, agent)
    settings.setdefault("env", env_id)
    return agent_class.load(FOLDER / file_name(agent, env_id), **settings)


def save_small(model: BaseAgent, path: Path) -> None:
    """Without the history and the optimisers' state, which take more room than the weights."""
    for module in model.policy.modules():
        if optimizer := getattr(module, "optimizer", None):
            optimizer.state.clear()
    model.save(path, exclude=["history"])


def remake(agent: str, env_id: str, seed: int = 0, folder: Path = Path()) -> None:
    """Train an agent with the zoo's settings, and save it as the shipped one is saved."""
    config = RunConfig.tuned(agent, env_id, {}, {}, seed)
    model, n_timesteps = config.make_agent(), None if agent in FAMILIES["planning"] else config.n_timesteps
    path = folder / file_name(agent, env_id)
    resumable: Any = {"checkpoint": path.with_suffix(".run.zip")} if agent == "AlphaZero" else {}
    save_small(model.learn(n_timesteps, progress_bar=True, **resumable), path)
    print(f"Saved {path}")


if __name__ == "__main__":
    typer.run(remake)
