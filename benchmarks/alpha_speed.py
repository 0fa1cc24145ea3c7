"""The speed of a search that a network guides, beside mctx on pgx."""

from functools import partial

import numpy as np

from benchmarks.measuring import case, rates, versus
from rlnotes_agents import AlphaZero
from rlnotes_envs.games import ConnectFour, Game
from rlnotes_envs.games.game_env import GameEnv

EXPLORATION, OPENING_MOVES = 1.5, 6


class PlainConnectFour(ConnectFour):
    """pgx shows a network the board alone."""

    n_features, features = 0, staticmethod(Game.features)


def mctx_search(model, openings, n_simulations):
    """A compiled function from a seed to the moves, with the model's own weights."""
    import jax
    import jax.numpy as jnp
    import mctx
    import pgx

    env, weights = (
        pgx.make("connect_four"),
        [jnp.array(each.detach().numpy().T) for each in model.policy.parameters()],
    )
    step = jax.vmap(env.step)

    def evaluate(state):
        hidden = state.observation.transpose(0, 3, 1, 2).reshape(len(openings), -1).astype(jnp.float32)
        for matrix, bias in (weights[:2], weights[2:4]):
            hidden = jax.nn.relu(hidden @ matrix + bias)
        outputs = hidden @ weights[4] + weights[5]
        return jnp.where(state.legal_action_mask, outputs[:, :-1], -1e9), jnp.tanh(outputs[:, -1])

    def after(parameters, key, actions, state):
        mover, state = state.current_player, step(state, actions)
        logits, values = evaluate(state)
        rewards, discounts = (
            state.rewards[jnp.arange(len(actions)), mover],
            jnp.where(state.terminated, 0, -1.0),
        )
        return mctx.RecurrentFnOutput(
            reward=rewards, discount=discounts, prior_logits=logits, value=values * ~state.terminated
        ), state

    states = jax.vmap(env.init)(jax.random.split(jax.random.key(0), len(openings)))
    for actions in openings.T:
        states = step(states, jnp.array(actions))

    @jax.jit
    def search(seed, states):
        logits, values = evaluate(states)
        root = mctx.RootFnOutput(prior_logits=logits, value=values, embedding=states)
        options = {
            "invalid_actions": ~states.legal_action_mask,
            "dirichlet_fraction": 0.0,
            "pb_c_init": EXPLORATION,
        }
        return mctx.muzero_policy((), jax.random.key(seed), root, after, n_simulations, **options).action

    return lambda seed: np.asarray(search(seed, states))


@case
def guided_search():
    network = {"net_arch": [128, 128], "n_blocks": 0}
    model = AlphaZero(
        env=GameEnv(PlainConnectFour), solve=False, exploration=EXPLORATION, policy_kwargs=network, seed=0
    )
    for n_games, n_simulations, target in ((256, 64, 3), (1024, 200, None), (1, 600, 4)):
        openings = np.random.default_rng(0).integers(7, size=(n_games, OPENING_MOVES))
        boards = np.array([model.rules.observe(model.rules.replay(moves)[-1], 0) for moves in openings])
        model.n_simulations, units = n_simulations, n_games * n_simulations
        search = mctx_search(model, openings, n_simulations)
        own, peer = rates(
            lambda seed, boards=boards, units=units: (partial(model.predict, boards), units),
            lambda seed, search=search, units=units: (partial(search, seed), units),
        )
        yield versus(f"{n_games} games, {n_simulations} simulations", own, "mctx", peer, target)
