"""`compiled=True` changes nothing but the speed, whatever a user writes or edits."""

import copy
import functools
import random
import runpy
from collections import deque
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from torch import nn

from rlnotes_agents import DQN, REINFORCE, AdvantageActorCritic, QActorCritic
from rlnotes_agents.common.compiled.graphs import capture
from rlnotes_agents.deep import dqn
from tests.helpers import MAZE, Recorder, Target

# With Adam's usual ε, a gradient that is 0 but for rounding would make a whole step.
SMALL = {
    "policy_kwargs": {"net_arch": [8], "optimizer_kwargs": {"eps": 1e-3}},
    "learning_rate": 0.01,
    "seed": 0,
}
REPLAY = {
    "learning_starts": 4,
    "train_freq": 2,
    "batch_size": 8,
    "target_update_interval": 10,
    "buffer_size": 500,
}
BONUS = 0.0


@pytest.fixture(autouse=True)
def capture_soon(monkeypatch):
    monkeypatch.setattr(capture, "CALLS_BEFORE_CAPTURE", 2)


def make(agent_class=DQN, env="CartPole-v1", **settings):
    return agent_class(env=env, **SMALL | (REPLAY if hasattr(agent_class, "store") else {}) | settings)


def captured_steps(model):
    return [each for each in model._captured.captured if isinstance(each, capture.CapturedStep)]


def with_dict_observations(env):
    space = gym.spaces.Dict(cell=env.observation_space, place=gym.spaces.Box(0, 4, (2,), np.float64))
    return gym.wrappers.TransformObservation(
        env, lambda cell: {"cell": cell, "place": np.float64(divmod(cell, 4))}, space
    )


def same_both_ways(train):
    """Returns the compiled agent."""
    compiled, plain = train(True), train(False)
    assert not plain._captured.captured
    torch.testing.assert_close(compiled.policy.state_dict(), plain.policy.state_dict(), rtol=1e-4, atol=1e-5)
    assert compiled.history.returns == pytest.approx(plain.history.returns, abs=1e-4)
    return compiled


@pytest.mark.parametrize(
    ("agent_class", "make_env", "settings"),
    [
        (DQN, lambda: "CartPole-v1", {}),
        (
            DQN,
            lambda: gym.make("Taxi-v4"),
            {"double": True, "dueling": True, "prioritized": True, "loss": "huber"},
        ),
        (DQN, lambda: "rlnotes/TicTacToe-v0", {}),
        (REINFORCE, Target, {"n_episodes": 4, "ent_coef": 0.01}),
        (QActorCritic, Target, {"n_steps": 4}),
        (QActorCritic, lambda: MAZE, {"n_steps": 4}),
        (AdvantageActorCritic, lambda: gym.make("Taxi-v4"), {"n_steps": 4}),
        (
            AdvantageActorCritic,
            lambda: with_dict_observations(gym.make(MAZE)),
            {"n_steps": 4, "policy": "MultiInputPolicy"},
        ),
    ],
)
def test_each_agent_runs_with_no_python_between_operators(agent_class, make_env, settings):
    def train(compiled):
        return make(agent_class, make_env(), compiled=compiled, **settings).learn(60)

    model = same_both_ways(train)
    assert captured_steps(model)
    assert all(each.instructions is not None for each in model._captured.captured)


class Helper:
    def __init__(self, targets):
        self.targets = targets

    def adjusted(self):
        return self.targets


class Editable(DQN):
    scale, shift = 1.0, 0.0

    def __init__(self, *args, **kwargs):
        self.coefficients, self.offset = [1.0], torch.zeros(1)
        self.recent = deque([0.0], maxlen=1)
        super().__init__(*args, **kwargs)

    def targets(self, batch):
        factor = self.scale * self.coefficients[0] * getattr(self, "optional", 1.0)
        terms = self.shift + self.offset + self.recent[-1] + BONUS
        return Helper(super().targets(batch)).adjusted() * factor + terms


def first_layer(model):
    return model.q_net.q_net[0]


def new_output_layer(model):
    model.q_net.q_net[2] = nn.Linear(8, 2)
    model.policy.optimizer = torch.optim.Adam(model.q_net.parameters(), eps=1e-3)


def negated_target_network(model):
    model.q_net_target = copy.deepcopy(model.q_net_target)
    model.q_net_target.q_net[2].weight.data.neg_()


EDITS = {
    "clear the optimiser": lambda model, _: model.policy.optimizer.state.clear(),
    "reload the optimiser": lambda model, _: model.set_parameters(copy.deepcopy(model.get_parameters())),
    "another optimiser": lambda model, _: setattr(
        model.policy, "optimizer", torch.optim.SGD(model.q_net.parameters(), 1)
    ),
    "betas": lambda model, _: model.policy.optimizer.param_groups[0].update(betas=(0.5, 0.9)),
    "weight decay": lambda model, _: model.policy.optimizer.param_groups[0].update(weight_decay=0.5),
    "optimiser hook": lambda model, _: model.policy.optimizer.register_step_pre_hook(
        lambda *_: setattr(model.q_net.q_net[2].bias, "grad", None)
    ),
    "forward hook": lambda model, _: first_layer(model).register_forward_hook(lambda *call: call[2] * 2),
    "gradient hook": lambda model, _: model.q_net.q_net[2].weight.register_hook(torch.neg),
    "freeze": lambda model, _: first_layer(model).requires_grad_(False),
    "move weights": lambda model, _: model.policy.load_from_vector(model.policy.parameters_to_vector() / 2),
    "new layer": lambda model, _: new_output_layer(model),
    "dropout": lambda model, _: model.q_net.q_net.__setitem__(1, nn.Dropout(0.5)),
    "target network": lambda model, _: negated_target_network(model),
    "flag": lambda model, _: setattr(model, "loss", "huber"),
    "clipping": lambda model, _: setattr(model, "max_grad_norm", 0.01),
    "attribute": lambda model, _: setattr(model, "scale", 0.5),
    "tensor": lambda model, _: setattr(model, "offset", torch.ones(1)),
    "list": lambda model, _: model.coefficients.__setitem__(0, 0.5),
    "deque": lambda model, _: model.recent.append(1.0),
    "new attribute": lambda model, _: setattr(model, "optional", -1.0),
    "hidden method": lambda model, _: setattr(model.q_net, "extract_features", lambda rows, _: -rows.float()),
    "helper's method": lambda _, patch: patch.setattr(Helper, "adjusted", lambda self: -self.targets),
    "class attribute": lambda _, patch: patch.setattr(Editable, "shift", 1.0),
    "global": lambda _, patch: patch.setitem(globals(), "BONUS", 1.0),
    "own method": lambda model, _: setattr(model, "targets", lambda batch: batch.rewards * 3),
    "method": lambda _, patch: patch.setattr(Editable, "targets", lambda self, batch: batch.rewards * 2),
}


def edited_run(names, where, compiled):
    def edit(_=None):
        if model.num_timesteps in (20, 30, 40)[: len(names)]:
            EDITS[names[model.num_timesteps // 10 - 2]](model, patch)

    with pytest.MonkeyPatch.context() as patch:
        model = make(Editable, compiled=compiled)
        if where == "between calls":
            for _ in range(6):
                edit(model.learn(10, reset_num_timesteps=False))
        elif where == "in a callback":
            model.learn(60, Recorder(edit))
        else:
            model.observe = lambda transition: edit(Editable.observe(model, transition))
            model.learn(60)
    return model


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_in_the_midst_of_a_run_takes_effect_at_once(name):
    edited = same_both_ways(lambda compiled: edited_run([name], "in observe", compiled))
    if name != "reload the optimiser":
        assert not np.allclose(
            edited.q_values(np.ones(4)), edited_run([], "in observe", False).q_values(np.ones(4))
        )


@settings(max_examples=8)
@given(
    st.lists(st.sampled_from(list(EDITS)), min_size=1, max_size=3),
    st.sampled_from(["between calls", "in a callback"]),
)
@example(["dropout", "clear the optimiser", "target network"], "between calls")
def test_after_any_edits_compiled_and_plain_agree(names, where):
    # Or after the first edit, the rest of so short a run would be left to torch.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(capture, "_COST_OF_GRAPH", 1)
        patch.setattr(capture, "_COST_OF_PROGRAM", 1)
        same_both_ways(lambda compiled: edited_run(names, where, compiled))


def test_an_edited_baseline_or_forward_method_is_not_missed(monkeypatch):
    class Squash(nn.Module):
        def forward(self, x):
            return x.tanh()

    def train(compiled):
        monkeypatch.undo()
        monkeypatch.setattr(capture, "CALLS_BEFORE_CAPTURE", 2)
        network = {"policy_kwargs": SMALL["policy_kwargs"] | {"activation_fn": Squash}}
        model = make(REINFORCE, Target(), n_episodes=2, compiled=compiled, **network).learn(20)
        # As a notebook's autoreload does.
        monkeypatch.setattr(Squash.forward, "__code__", (lambda self, x: x.sin()).__code__)
        model.learn(20).baseline = None
        return model.learn(20)

    assert captured_steps(same_both_ways(train))


def test_a_helper_class_that_is_reloaded_is_not_stale_for_a_new_agent(monkeypatch):
    make(Editable).learn(20)
    monkeypatch.setattr(Helper.adjusted, "__code__", (lambda self: -self.targets).__code__)
    assert captured_steps(same_both_ways(lambda compiled: make(Editable, compiled=compiled).learn(20)))


def test_a_tensor_that_is_passed_in_is_read_and_never_written():
    class Own(DQN):
        def weighted(self, weights, batch):
            return (weights * self.q_net(batch.observations).square()).mean()

        def train(self, *_):
            self.gradient_step(self.weighted, weights, self.sample(8)[1])

    weights = torch.arange(8.0)[:, None]
    same_both_ways(lambda compiled: make(Own, compiled=compiled).learn(20))
    assert weights.flatten().tolist() == list(range(8))


def test_a_network_that_changes_its_input_leaves_the_stored_observations_alone():
    model = make(compiled=False)
    model.q_net.q_net.register_forward_pre_hook(lambda _, inputs: inputs[0].mul_(100))
    assert abs(model.learn(40).replay_buffer.observations).max() < 5


def test_a_users_own_distribution_is_captured():
    class Own(DQN):
        def targets(self, batch):
            policy = torch.distributions.Categorical(logits=self.q_net_target(batch.next_observations))
            return super().targets(batch) + policy.entropy()[:, None]

    assert captured_steps(same_both_ways(lambda compiled: make(Own, compiled=compiled).learn(20)))


@functools.cache
def drawn_once(agent):
    return torch.randn(1)


def counts(agent):
    agent.count_of_calls = getattr(agent, "count_of_calls", 0) + 1
    return agent.count_of_calls / 10


@pytest.mark.parametrize(
    ("term", "reason"),
    [
        (counts, "changes Python objects"),
        (lambda _: np.random.random(), "random"),  # noqa: NPY002
        (lambda _: random.random(), "random numbers in Python"),
        (lambda agent: agent.generator.random(), "random"),
        (lambda agent: agent.num_timesteps / 50, "keeps changing"),
        (lambda agent: 1.0 if agent.q_net.q_net[2].bias[0] > 0 else 0.0, "branching"),
        (lambda _: print("target") or 0.0, "print"),
        (drawn_once, "lru_cache"),
        (lambda _: torch.ones(8).unsqueeze_(1), "in place"),
        (lambda agent: agent.q_net_target.q_net[2].bias.add_(0.1)[0], "in place"),
    ],
)
def test_what_is_not_pure_runs_the_ordinary_way_and_says_why(term, reason, capsys, monkeypatch):
    class Own(DQN):
        def targets(self, batch):
            return super().targets(batch) + term(self)

    monkeypatch.setattr(capture, "_COST_OF_GRAPH", 40)
    model = same_both_ways(lambda compiled: make(Own, compiled=compiled, verbose=1).learn(40))
    lines = capsys.readouterr().out.splitlines()
    assert any("compute_loss runs as ordinary torch, because" in line and reason in line for line in lines)
    assert lines.count("target") == 2 * model.n_updates * (reason == "print")


def test_an_edited_copy_of_dqn_is_captured_as_ours_is():
    source = (
        Path(dqn.__file__).read_text("utf-8").replace("batch.rewards + batch", "batch.rewards.sign() - batch")
    )
    Path("mine.py").write_text(source, "utf-8")
    mine = runpy.run_path("mine.py")["DQN"]
    model = same_both_ways(lambda compiled: make(mine, compiled=compiled).learn(40))
    assert captured_steps(model)[0].instructions is not None
    assert not np.allclose(model.q_values(np.ones(4)), make().learn(40).q_values(np.ones(4)))


def test_an_observation_out_of_its_space_is_an_error_after_capture_too():
    count = iter(range(10**6))
    env = gym.wrappers.TransformObservation(
        gym.make(MAZE), lambda state: state + 99 * (next(count) > 30), None
    )
    with pytest.raises(RuntimeError, match="smaller than num_classes"):
        make(env=env).learn(60)
