"""Learn from an environment's model, in blocks of compiled steps between the callbacks."""

import time
from typing import Any

import numpy as np
from gymnasium import wrappers
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv

from rlnotes_agents.common.base_agent import BLOCK_SECONDS
from rlnotes_agents.common.budget import UNLIMITED
from rlnotes_agents.common.compiled.kernels import compile_ahead
from rlnotes_agents.common.compiled.randomness import generator_address
from rlnotes_agents.common.envs import monitors
from rlnotes_agents.common.envs.models import (
    Task,
    UnknownTaskError,
    certain_task,
    inner_envs,
    is_plain_vec_env,
    layers,
)
from rlnotes_agents.common.envs.stand_ins import TIME_LIMIT, acts_as
from rlnotes_agents.common.envs.vec_env import fingerprint
from rlnotes_agents.common.interrupts import ctrl_c_deferred
from rlnotes_agents.tabular.drivers.compiled_loop import FINISHED, POSITION, arrays_of, compiled_loop
from rlnotes_agents.tabular.drivers.run import Run
from rlnotes_agents.tabular.drivers.starts import place
from rlnotes_agents.tabular.drivers.stepping import FINE, failure
from rlnotes_envs import TabularEnv

FIRST_BLOCK_STEPS = 4096
EPISODES_PER_BLOCK = 32_768
# A shorter run is over long before a loop for just its kind of task would be compiled.
STEPS_WORTH_UNROLLING = 1_000_000
_SKIPPABLE = (TIME_LIMIT, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker, Monitor)


def compilable_task(venv: VecEnv) -> Task:
    """The task, if nothing would miss the steps that never reach the environments. If not, an error."""
    if not is_plain_vec_env(venv):
        raise UnknownTaskError(f"{type(venv).__name__} must see every step")
    task = certain_task(venv)
    for env in inner_envs(venv):
        *around, core = layers(env)
        if core.render_mode == "human" and not isinstance(core, TabularEnv):
            raise UnknownTaskError(f"{type(core).__name__} shows every step in its window")
        is_cut_short = False
        for layer in around:
            asks_more = isinstance(layer, Monitor) and (
                layer.info_keywords or layer.reset_keywords or is_cut_short
            )
            if acts_as(type(layer)) not in _SKIPPABLE or asks_more:
                raise UnknownTaskError(f"the wrapper {type(layer).__name__} must see every step")
            is_cut_short |= isinstance(layer, TIME_LIMIT)
    return task


class CompiledDriver:
    """It keeps each environment's position itself, and draws from the environment's own generator."""

    def __init__(self, run: Run, task: Task) -> None:
        self._run = run
        self._envs: list[Any] = inner_envs(run.venv)
        self._cores: list[Any] = [env.unwrapped for env in self._envs]
        self._monitors = [
            [layer for layer in layers(env) if isinstance(layer, Monitor)] for env in self._envs
        ]
        self._finished = np.empty(EPISODES_PER_BLOCK + len(self._envs), FINISHED)
        self._block_steps = FIRST_BLOCK_STEPS
        self._take_task(task)

    def begin_episodes(self) -> None:
        self._run.model.last_observations = np.asarray(self._run.venv.reset())
        positions = np.zeros(len(self._envs), POSITION)
        positions["state"] = [core.state if isinstance(core, TabularEnv) else core.s for core in self._cores]
        positions["row"] = self._mdp.observations[positions["state"]]
        self._run.begin_episodes(CompiledDriver, positions)

    def advance(self, end_timestep: int, end_episode: int) -> bool:
        model, scheduler, n_envs = self._run.model, self._run.scheduler, len(self._envs)
        timesteps, episodes = model.num_timesteps, model.num_episodes
        block_end = timesteps + self._block_steps
        due = timesteps + scheduler.steps_until_due(timesteps) * n_envs
        started = time.perf_counter()
        finished = self._run_block(
            min(end_timestep, block_end, due),
            min(end_episode, episodes + EPISODES_PER_BLOCK, episodes + scheduler.episodes_until_due()),
        )
        speed = (model.num_timesteps - timesteps) / (time.perf_counter() - started)
        if model.num_timesteps >= block_end or speed * BLOCK_SECONDS < model.num_timesteps - timesteps:
            self._block_steps = max(int(min(speed * BLOCK_SECONDS, 4 * self._block_steps)), 1)
        if scheduler.is_idle:
            return True

        last_step = self._last_step()
        scheduler.skip(
            (model.num_timesteps - timesteps) // n_envs - 1, len(finished) - int(last_step["dones"].sum())
        )
        before = fingerprint(self._run.venv)
        going_on = self._run.call_back(last_step)
        if scheduler.may_run_user_code or getattr(self._cores[0], "mdp", self._mdp) is not self._mdp:
            self._take_task(compilable_task(self._run.venv))
        if fingerprint(self._run.venv) != before:
            self.begin_episodes()
        return going_on

    def _take_task(self, task: Task) -> None:
        self._mdp = task.mdp
        masks = self._run.model.policy.mask_table
        if masks.shape != task.mdp.legal_by_observation.shape:
            raise ValueError(f"The environment has become a {task.mdp}, which the table does not fit.")
        masks[:] = task.mdp.legal_by_observation
        self._has_masks = not masks.all()
        always_draws = not isinstance(self._cores[0], TabularEnv)
        self._arrays = arrays_of(task.mdp, self._run.starts, task.time_limit or UNLIMITED, always_draws)

    def _run_block(self, end_timestep: int, end_episode: int) -> Any:
        run, model, positions = self._run, self._run.model, self._run.episodes.positions
        generators = [core.np_random for core in self._cores]
        positions[["generator_function", "generator_state"]] = list(map(generator_address, generators))
        counters = np.array([model.num_timesteps, model.num_episodes, 0])
        agent = run.agent._replace(has_masks=self._has_masks)
        arguments = (
            agent,
            run.rates,
            self._arrays,
            positions,
            self._finished,
            counters,
            end_timestep,
            end_episode,
        )
        is_long = max(model.num_timesteps, run.budget.end) > STEPS_WORTH_UNROLLING
        task = (self._mdp.n_actions, self._has_masks) if is_long else ()
        loop = compiled_loop(run.rule, agent.model is not None, *task)
        compile_ahead(loop, *arguments)
        with ctrl_c_deferred():
            status = loop(*arguments)
            timesteps, episodes, failed_env = counters.tolist()
            finished = self._finished[: episodes - model.num_episodes]
            steps = (timesteps - model.num_timesteps) // len(positions)
            model.set_counters(run.budget, timesteps, episodes)
            model.note_episodes(finished["episode_return"], finished["length"], finished["timestep"])
            self._tell_environments(steps, finished)
        if status != FINE:
            raise failure(status, timesteps + failed_env + 1, positions["last_reward"][failed_env])
        return finished

    def _tell_environments(self, steps: int, finished: Any) -> None:
        for index, state in enumerate(self._run.episodes.positions["state"].tolist()):
            place(self._cores[index], state)
            for monitor in self._monitors[index]:
                own = finished["env"] == index
                monitor.total_steps += steps
                monitors.credit(monitor, finished["episode_return"][own], finished["length"][own])

    def _last_step(self) -> dict[str, Any]:
        """What the VecEnv would have returned for the block's last step, under SB3's names."""
        mdp, positions = self._mdp, self._run.episodes.positions
        outcomes, dones = positions["last_outcome"], positions["length"] == 0
        infos: list[dict[str, Any]] = []
        for index, outcome in enumerate(outcomes.tolist()):
            core, state = self._cores[index], mdp.next_states[outcome]
            info: dict[str, Any] = {"TimeLimit.truncated": bool(dones[index] and not mdp.terminated[outcome])}
            infos.append(info)
            if not isinstance(core, TabularEnv):
                info["prob"] = mdp.probabilities[outcome]
            if isinstance(core, TabularEnv) or hasattr(core, "action_mask"):
                info["action_mask"] = mdp.legal[state].astype(np.int8)
            if dones[index]:
                info["terminal_observation"] = mdp.observations.item(state)
                for monitor in self._monitors[index]:
                    figures: Any = (monitor.episode_returns, monitor.episode_lengths, monitor.episode_times)
                    info["episode"] = {
                        key: round(values[-1], 6) for key, values in zip("rlt", figures, strict=True)
                    }
        return {
            "actions": (mdp.offsets.searchsorted(outcomes, side="right") - 1) % mdp.n_actions,
            "new_obs": positions["row"].astype(np.int64),
            "rewards": positions["last_reward"].astype(np.float32),
            "dones": dones,
            "infos": infos,
        }
