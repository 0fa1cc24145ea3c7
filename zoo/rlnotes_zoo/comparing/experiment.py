"""What to compare, checked whole before anything runs."""

from typing import Any, NamedTuple

from rlnotes_agents.common.base_agent import BaseAgent
from rlnotes_envs.checks import whole_number
from rlnotes_zoo.comparing.environment import Environment
from rlnotes_zoo.comparing.places import ExperimentError, at, table_at
from rlnotes_zoo.comparing.variants import Variant, variants_of
from rlnotes_zoo.recipes import usual_steps

KEYS = (
    "env",
    "env_settings",
    "agents",
    "settings",
    "grid",
    "tuned",
    "seeds",
    "steps",
    "episodes",
    "eval_episodes",
)
USUAL_SEEDS, USUAL_STEPS, USUAL_EVAL_EPISODES = 10, 100_000, 10
MOST_RUNS, LARGEST_SEED, LARGEST_BUDGET = 100_000, 2**32 - 1, 10**15


class Budget(NamedTuple):
    amount: int
    unit: str
    """Either "timestep" or "episode"."""


class Experiment(NamedTuple):
    env: str
    variants: list[Variant]
    seeds: list[int]
    budget: Budget
    eval_episodes: int

    @classmethod
    def of(cls, given: Any) -> "Experiment":
        given = table_at(given, (), KEYS)
        if missing := [key for key in ("env", "agents") if key not in given]:
            raise ExperimentError(f"An experiment needs {' and '.join(missing)}.")
        seeds = _seeds_of(given.get("seeds", USUAL_SEEDS))
        with at("eval_episodes"):
            eval_episodes = whole_number("eval_episodes", given.get("eval_episodes", USUAL_EVAL_EPISODES), 1)
        environment = Environment.of(given["env"], table_at(given.get("env_settings", {}), ("env_settings",)))
        variants = variants_of(given, environment)
        if (n_runs := len(seeds) * len(variants)) > MOST_RUNS:
            raise ExperimentError(f"That makes {n_runs:,} runs, and the limit is {MOST_RUNS:,}.", ("seeds",))
        return cls(environment.name, variants, seeds, _budget_of(given, variants), eval_episodes)


def _seeds_of(given: Any) -> list[int]:
    with at("seeds"):
        if not isinstance(given, list | tuple | range):
            return list(range(whole_number("seeds", given, 1, MOST_RUNS)))
        whole_number("The number of seeds", len(given), 1, MOST_RUNS)
        seeds = [whole_number("A seed", seed, 0, LARGEST_SEED) for seed in given]
        if len(set(seeds)) < len(seeds):
            raise ValueError("A seed is there twice, which would narrow the error bars for nothing.")
        return seeds


def _budget_of(given: dict[str, Any], variants: list[Variant]) -> Budget:
    if "episodes" not in given:
        usual = min(USUAL_STEPS, *(usual_steps(variant.agent) for variant in variants))
        with at("steps"):
            return Budget(whole_number("steps", given.get("steps", usual), 1, LARGEST_BUDGET), "timestep")
    with at("episodes"):
        if "steps" in given:
            raise ValueError("Give either steps or episodes, and not both.")
        for variant in variants:
            if not issubclass(variant.blueprint.agent_class, BaseAgent):
                raise ValueError(
                    f"{variant.agent} counts its schedules in steps. Give steps, and not episodes."
                )
        return Budget(whole_number("episodes", given["episodes"], 1, LARGEST_BUDGET), "episode")
