"""The `rlnotes` command, and what it runs."""

from typing import Any


def load_trained(agent: str | type, env_id: str, **settings: Any) -> Any:
    """An agent that ships with rlnotes, such as `load_trained("AlphaZero", "rlnotes/ConnectFour-v0")`.

    :param settings: Saved settings to change, as for `load`.
    """
    # The command line imports this package too, and must start without torch.
    from rlnotes_zoo.shipped import load

    return load(agent if isinstance(agent, str) else agent.__name__, env_id, settings)
