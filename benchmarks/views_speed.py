"""What the live view and the command cost. With no display, the window is SDL's invisible one."""

import contextlib
import io
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import gymnasium as gym

from benchmarks.measuring import at_least, at_most, case, rates, versus
from benchmarks.planning_speed import GRID, walled_map
from rlnotes_agents import DQN, LiveView, QLearning, SarsaLambda
from rlnotes_envs.rendering.window import has_display
from rlnotes_zoo.cli import app
from rlnotes_zoo.settings_files import as_arguments, tuned_settings


@case
def live_view():
    if not has_display():
        os.environ["SDL_VIDEODRIVER"] = "dummy"
    large = partial(gym.make, GRID, layout=walled_map(50), step_reward=-1)
    for name, agent_class, make_env, steps in (
        ("QLearning, 50×50", QLearning, large, 1e8),
        ("SarsaLambda, 50×50", SarsaLambda, large, 2e7),
        ("QLearning, the cliff", QLearning, partial(gym.make, "rlnotes/CliffWalk-v0"), 1e8),
        ("DQN, CartPole", DQN, partial(gym.make, "CartPole-v1"), 1e4),
    ):
        frame_rates = []

        def contender(
            seed, is_watched, agent_class=agent_class, make_env=make_env, steps=steps, found=frame_rates
        ):
            model, view = agent_class(env=make_env(), seed=seed), LiveView() if is_watched else None

            def work():
                started = time.perf_counter()
                model.learn(steps, callback=view)
                found.extend([view.live_window.n_frames / (time.perf_counter() - started)] if view else [])

            return work, steps

        watched, alone = rates(
            partial(contender, is_watched=True), partial(contender, is_watched=False), rounds=3
        )
        yield versus(f"{name}, at full speed", watched, "unwatched", alone, 0.5)
        if "50" in name:
            yield at_least(f"{name}, frames a second", sorted(frame_rates[1:])[1], 30)


@case
def command_line():
    for word in ("--help", "list"):
        command = partial(
            subprocess.run, [Path(sys.executable).with_name("rlnotes"), word], capture_output=True, check=True
        )
        yield at_most(f"rlnotes {word}", 1 / rates(lambda seed, command=command: (command, 1))[0], 0.5, " s")
    for agent_class, env_id, steps in ((QLearning, "rlnotes/CliffWalk-v0", 3e8), (DQN, "CartPole-v1", 5e4)):
        with tempfile.TemporaryDirectory() as folder:

            def by_command(seed, words=(agent_class.__name__, env_id, f"--steps={steps}"), folder=folder):
                def work():
                    with (
                        contextlib.suppress(SystemExit),
                        contextlib.redirect_stdout(io.StringIO()),
                        contextlib.redirect_stderr(io.StringIO()),
                    ):
                        app(["train", *words, f"--seed={seed}", f"--out={folder}/{seed}"])
                    assert Path(folder, str(seed), "curve.png").exists()

                return work, 1

            def by_python(seed, agent_class=agent_class, env_id=env_id, steps=steps):
                settings = as_arguments(tuned_settings(agent_class.__name__, env_id, is_required=False))
                return lambda: agent_class(env=env_id, seed=seed, **settings).learn(steps), 1

            command, python = rates(by_command, by_python, rounds=3)
        title = f"train adds to {agent_class.__name__}'s {1 / python:.1f} s"
        yield at_most(title, 100 * (python / command - 1), 10, "%")
