"""Against the real RL Zoo3, in a process of its own, since importing it changes Gymnasium."""

import json
import subprocess
import sys

import optuna
import pytest

from rlnotes_zoo.names import class_named
from rlnotes_zoo.rl_zoo import launch
from rlnotes_zoo.search_spaces import SPACES, sampler_for
from tests.helpers import CLIFF, LINE, MAZE, TIC_TAC_TOE

QUIET = "--no-render -n 30"
TUNING = "-optimize --n-trials 3 --n-evaluations 2 --no-optim-plots --seed 0 --storage studies.log"
COMMANDS = {
    "table": f"train --algo qlearning --env {CLIFF} -n 60000 --seed 0 -params learning_rate:0.5",
    "table, enjoyed": f"enjoy --algo qlearning --env {CLIFF} {QUIET}",
    "table, continued": f"train --algo qlearning --env {CLIFF} -n 500 "
    "-i logs/qlearning/rlnotes-CliffWalk-v0_1/rlnotes-CliffWalk-v0.zip",
    "planner": f"train --algo valueiteration --env {MAZE}",
    "planner, enjoyed": f"enjoy --algo valueiteration --env {MAZE} {QUIET}",
    "dqn": "train --algo rlnotes_dqn --env MountainCar-v0 -n 1100 --save-replay-buffer --eval-freq 1000",
    "dqn, enjoyed": "enjoy --algo rlnotes_dqn --env MountainCar-v0 --no-render -n 200 --load-best",
    "actor": "train --algo advantageactorcritic --env Pendulum-v1 -n 320",
    "actor, enjoyed": "enjoy --algo advantageactorcritic --env Pendulum-v1 --no-render -n 200",
    "search": f"train --algo mcts --env {TIC_TAC_TOE} -n 10",
    "search, enjoyed": f"enjoy --algo mcts --env {TIC_TAC_TOE} {QUIET}",
    "tuning": f"train --algo sarsalambda --env {MAZE} -n 20000 {TUNING} --study-name a --verbose 2",
    "tuned": f"train --algo sarsalambda --env {MAZE} -n 9 --storage studies.log --study-name a --trial-id 1",
    "diverging": f"train --algo sarsa --env {LINE} -n 200 {TUNING} --study-name c "
    "-params callback:'__main__.Diverging'",
    "averaging": "train --algo sarsa --env CartPole-v1 -n 100 -params learning_rate:1/n",
    "averaging, enjoyed": f"enjoy --algo sarsa --env CartPole-v1 {QUIET}",
    "deep tuning": f"train --algo reinforce --env {LINE} -n 200 {TUNING} --study-name b --eval-episodes 1",
}
SCRIPT = """
import contextlib, io, json, sys
from stable_baselines3.common.callbacks import BaseCallback
from rlnotes_zoo.rl_zoo import launch

class Diverging(BaseCallback):
    errors = [FloatingPointError("The values diverged.")]

    def _on_step(self):
        if self.errors:
            raise self.errors.pop()
        return True

printed = {}
for name, words in json.loads(sys.argv[1]).items():
    with contextlib.redirect_stdout(io.StringIO()) as text:
        launch(words.split())
    printed[name] = text.getvalue()
print(json.dumps(printed))
"""


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    command = [sys.executable, "-c", SCRIPT, json.dumps(COMMANDS)]
    done = subprocess.run(command, cwd=tmp_path_factory.mktemp("zoo"), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout.splitlines()[-1])


def test_a_table_trains_compiled_and_then_takes_the_shortest_path(printed):
    assert "Using the compiled driver" in printed["table"]
    assert "Mean reward: -13.00" in printed["table, enjoyed"]
    assert "Loading pretrained agent" in printed["table, continued"]


def test_a_planner_takes_the_shortest_path(printed):
    assert "Mean episode length: 6.00" in printed["planner, enjoyed"]


@pytest.mark.parametrize("name", ["dqn", "actor"])
def test_deep_agents_get_the_zoos_settings_and_their_normaliser_back(printed, name):
    assert "Normalization activated" in printed[name]
    assert "Loading running average" in printed[f"{name}, enjoyed"]
    assert "Episode Length 200" in printed[f"{name}, enjoyed"]


def test_a_search_never_loses_to_the_random_player(printed):
    assert "Episode Reward: 1.00" in printed["search, enjoyed"]
    assert "Episode Reward: -1.00" not in printed["search, enjoyed"]


def test_tuning_runs_compiled_and_a_trial_can_be_trained_again(printed):
    assert printed["tuning"].count("Using the compiled driver") == 3
    assert "Value:  1.0" in printed["tuning"]
    assert "'gamma'" in printed["tuned"]
    assert "'trace_decay'" in printed["tuned"]
    assert "Number of finished trials:  3" in printed["deep tuning"]


def test_a_diverging_trial_ends_only_itself(printed):
    assert "Number of finished trials:  3" in printed["diverging"]


def test_a_table_takes_its_words_for_a_rate_and_real_numbers(printed):
    assert "('learning_rate', '1/n')" in printed["averaging"]
    assert "Episode Length" in printed["averaging, enjoyed"]


@pytest.mark.parametrize("agent", SPACES)
def test_every_point_of_a_search_space_builds_its_agent(agent):
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
    assert sampler_for(agent)(study.ask()) == {}
    for _ in range(3):
        settings = sampler_for(agent)(study.ask(), 0, 1, {})
        model = class_named(agent)(env=TIC_TAC_TOE if "Alpha" in agent else MAZE, **settings)
        assert model.learning_rate == settings["learning_rate"]


def test_another_command_is_refused():
    with pytest.raises(ValueError, match="train or enjoy"):
        launch(["benchmark"])
