"""rejax's DQN, in an environment of its own. For each seed on standard input it trains, and prints a line."""

import sys

import jax
from rejax import DQN

STEPS = 40_000

agent = DQN.create(
    env="CartPole-v1",
    agent_kwargs={"activation": "relu"},
    total_timesteps=STEPS,
    eval_freq=STEPS,
    num_envs=4,
    num_epochs=1,
    batch_size=32,
    buffer_size=5000,
    fill_buffer=100,
    eps_start=0.05,
    eps_end=0.05,
    target_update_freq=128,
    ddqn=False,
    skip_initial_evaluation=True,
).replace(eval_callback=lambda *_: ())
train = jax.jit(agent.train)
for line in sys.stdin:
    jax.block_until_ready(train(jax.random.PRNGKey(int(line))))
    print(STEPS, flush=True)
