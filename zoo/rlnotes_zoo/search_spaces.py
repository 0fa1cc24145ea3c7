"""The settings that Optuna tries for each agent, under RL Zoo3."""

from collections.abc import Callable
from typing import Any, NamedTuple

from stable_baselines3.common.utils import LinearSchedule

from rlnotes_zoo.names import FAMILIES


class Between(NamedTuple):
    low: float
    high: float
    log: bool = True


Space = dict[str, Between | list[Any]]

_DISCOUNT: Space = {"one_minus_gamma": Between(0.001, 0.1)}
_TABLE: Space = _DISCOUNT | {
    "learning_rate": Between(0.005, 1),
    "epsilon": Between(0.01, 0.5),
    "epsilon_fraction": Between(0.1, 1, log=False),
}
_NETWORK: Space = _DISCOUNT | {"learning_rate": Between(0.0001, 0.01), "width": [32, 64, 128, 256]}
_DQN: Space = _NETWORK | {
    "batch_size": [32, 64, 128, 256],
    "target_update_interval": [32, 128, 512, 2048],
    "n_steps": [1, 3, 5],
    "exploration_fraction": Between(0.02, 0.5),
    "exploration_final_eps": Between(0.01, 0.2),
}
_POLICY_GRADIENT: Space = _NETWORK | {"ent_coef": Between(0.00001, 0.1)}
_ACTOR_CRITIC: Space = _POLICY_GRADIENT | {"n_steps": [8, 32, 128], "gae_lambda": Between(0, 1, log=False)}
_GUIDED: Space = {
    "learning_rate": Between(0.0003, 0.005),
    "exploration": Between(0.5, 8),
    "batch_size": [128, 256, 512],
}

SPACES: dict[str, Space] = {
    **dict.fromkeys(FAMILIES["tabular"], _TABLE),
    "SarsaLambda": _TABLE | {"trace_decay": Between(0, 0.99, log=False)},
    "NStepSarsa": _TABLE | {"n_steps": [1, 2, 4, 8, 16]},
    "DynaQ": _TABLE | {"planning_steps": [1, 5, 20, 50]},
    **dict.fromkeys(("DQN", "DoubleDQN", "DuelingDQN", "PrioritizedDQN"), _DQN),
    "REINFORCE": _POLICY_GRADIENT | {"n_episodes": [1, 2, 4, 8]},
    "QActorCritic": _ACTOR_CRITIC | {"actor_rate_share": Between(0.01, 0.5)},
    "AdvantageActorCritic": _ACTOR_CRITIC,
    "MCTS": {"exploration": Between(0.2, 4), "learning_rate": Between(0.01, 0.5)},
    "AlphaGo": _GUIDED | {"mixing": Between(0, 1, log=False)},
    "AlphaZero": _GUIDED | {"training_simulations": [16, 32, 64], "root_noise": Between(0, 0.5, log=False)},
}


def sampler_for(agent: str) -> Callable[..., dict[str, Any]]:
    def sample(trial: Any, *_: Any) -> dict[str, Any]:
        if trial.number == 0:  # The settings as they stand, so that a study never ends with worse ones.
            return {}
        return as_settings(
            {
                name: trial.suggest_float(name, choices.low, choices.high, log=choices.log)
                if isinstance(choices, Between)
                else trial.suggest_categorical(name, choices)
                for name, choices in SPACES[agent].items()
            }
        )

    return sample


def as_settings(sampled: dict[str, Any]) -> dict[str, Any]:
    settings = dict(sampled)
    if "one_minus_gamma" in settings:
        settings["gamma"] = 1 - settings.pop("one_minus_gamma")
    if "epsilon_fraction" in settings:  # The share of the run in which ε falls from 1.
        settings["epsilon"] = LinearSchedule(1, settings["epsilon"], settings.pop("epsilon_fraction"))
    if "width" in settings:
        settings["policy_kwargs"] = {"net_arch": [settings.pop("width")] * 2}
    return settings
