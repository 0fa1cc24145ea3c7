"""The loops that the tabular agents are timed against."""

import numpy as np


def epsilon_greedy(values, epsilon, rng):
    if rng.random() < epsilon:
        return int(rng.integers(len(values)))
    best = np.flatnonzero(values == values.max())
    return int(best[0] if len(best) == 1 else rng.choice(best))


def textbook_q_learning(env, steps, alpha, epsilon, gamma, seed):
    rng = np.random.default_rng(seed)
    q = np.zeros((env.observation_space.n, env.action_space.n))
    state, _ = env.reset(seed=seed)
    for _ in range(steps):
        action = epsilon_greedy(q[state], epsilon, rng)
        next_state, reward, terminated, truncated, _ = env.step(action)
        future = 0.0 if terminated else q[next_state].max()
        q[state, action] += alpha * (reward + gamma * future - q[state, action])
        state = env.reset()[0] if terminated or truncated else next_state
    return q


def textbook_sarsa(env, steps, alpha, epsilon, gamma, seed, trace_decay=None):
    """With `trace_decay`, Sarsa(λ) with replacing traces."""
    rng = np.random.default_rng(seed)
    q = np.zeros((env.observation_space.n, env.action_space.n))
    traces = np.zeros_like(q)
    state, _ = env.reset(seed=seed)
    action = epsilon_greedy(q[state], epsilon, rng)
    for _ in range(steps):
        next_state, reward, terminated, truncated, _ = env.step(action)
        next_action = epsilon_greedy(q[next_state], epsilon, rng)
        delta = reward + (0.0 if terminated else gamma * q[next_state, next_action]) - q[state, action]
        if trace_decay is None:
            q[state, action] += alpha * delta
        else:
            traces[state, action] = 1.0
            q += alpha * delta * traces
            traces *= gamma * trace_decay
        state, action = next_state, next_action
        if terminated or truncated:
            traces.fill(0.0)
            state, _ = env.reset()
            action = epsilon_greedy(q[state], epsilon, rng)
    return q


def textbook_steps(env, steps, choose, seed):
    """Yields (s, a, r, s′, terminated, stopped)."""
    state, _ = env.reset(seed=seed)
    for _ in range(steps):
        action = choose(state)
        next_state, reward, terminated, truncated, _ = env.step(action)
        yield state, action, reward, next_state, terminated, terminated or truncated
        state = env.reset()[0] if terminated or truncated else next_state


def textbook_expected_sarsa(env, steps, alpha, epsilon, gamma, seed):
    rng, q = np.random.default_rng(seed), np.zeros((env.observation_space.n, env.action_space.n))
    for s, a, reward, after, ended, _ in textbook_steps(
        env, steps, lambda s: epsilon_greedy(q[s], epsilon, rng), seed
    ):
        future = 0.0 if ended else (1 - epsilon) * q[after].max() + epsilon * q[after].mean()
        q[s, a] += alpha * (reward + gamma * future - q[s, a])


def textbook_double_q_learning(env, steps, alpha, epsilon, gamma, seed):
    rng, tables = (
        np.random.default_rng(seed),
        [np.zeros((env.observation_space.n, env.action_space.n)) for _ in "12"],
    )

    def choose(state):
        return epsilon_greedy(tables[0][state] + tables[1][state], epsilon, rng)

    for s, a, reward, after, ended, _ in textbook_steps(env, steps, choose, seed):
        q, other = tables if rng.random() < 0.5 else tables[::-1]
        future = 0.0 if ended else other[after, q[after].argmax()]
        q[s, a] += alpha * (reward + gamma * future - q[s, a])


def textbook_dyna_q(env, steps, alpha, epsilon, gamma, seed, planning_steps):
    """The book's model, which keeps only a pair's last outcome."""
    rng, q = np.random.default_rng(seed), np.zeros((env.observation_space.n, env.action_space.n))
    model, pairs = {}, []
    for s, a, *outcome, _ in textbook_steps(env, steps, lambda s: epsilon_greedy(q[s], epsilon, rng), seed):
        if (s, a) not in model:
            pairs.append((s, a))
        model[s, a] = outcome
        for pair in [(s, a), *(pairs[index] for index in rng.integers(len(pairs), size=planning_steps))]:
            reward, after, ended = model[pair]
            q[pair] += alpha * (reward + (0.0 if ended else gamma * q[after].max()) - q[pair])


def textbook_monte_carlo(env, steps, alpha, epsilon, gamma, seed):
    rng, q, episode = np.random.default_rng(seed), np.zeros((env.observation_space.n, env.action_space.n)), []
    for s, a, reward, after, ended, stopped in textbook_steps(
        env, steps, lambda s: epsilon_greedy(q[s], epsilon, rng), seed
    ):
        episode.append(((s, a), reward))
        if stopped:
            total, first_returns = 0.0 if ended else q[after].max(), {}
            for pair, reward in reversed(episode):
                total = first_returns[pair] = reward + gamma * total
            for pair, total in first_returns.items():
                q[pair] += alpha * (total - q[pair])
            episode = []


def textbook_n_step_sarsa(env, steps, alpha, epsilon, gamma, seed, n_steps):
    rng, q, waiting = np.random.default_rng(seed), np.zeros((env.observation_space.n, env.action_space.n)), []

    def update_oldest(target):
        for _, reward in reversed(waiting):
            target = reward + gamma * target
        pair, _ = waiting.pop(0)
        q[pair] += alpha * (target - q[pair])

    for s, a, reward, after, ended, stopped in textbook_steps(
        env, steps, lambda s: epsilon_greedy(q[s], epsilon, rng), seed
    ):
        if len(waiting) == n_steps:
            update_oldest(q[s, a])
        waiting.append(((s, a), reward))
        while stopped and waiting:
            update_oldest(0.0 if ended else q[after].max())


def textbook_q_learning_on_vec_env(venv, steps, alpha, epsilon, gamma, seed):
    """The table has an axis for each component of the observation."""
    rng = np.random.default_rng(seed)
    space = venv.observation_space
    is_tuple = space.shape is None
    q = np.zeros((*([part.n for part in space] if is_tuple else [space.n]), venv.action_space.n))
    venv.seed(seed)
    states = venv.reset()
    states = list(zip(*states, strict=True)) if is_tuple else states
    for _ in range(steps // venv.num_envs):
        actions = [epsilon_greedy(q[state], epsilon, rng) for state in states]
        next_states, rewards, dones, infos = venv.step(np.array(actions))
        next_states = list(zip(*next_states, strict=True)) if is_tuple else next_states
        for index, action in enumerate(actions):
            if not dones[index]:
                future = q[next_states[index]].max()
            else:
                info = infos[index]
                future = q[info["terminal_observation"]].max() if info["TimeLimit.truncated"] else 0.0
            values = q[states[index]]
            values[action] += alpha * (rewards[index] + gamma * future - values[action])
        states = next_states
    return q


def jax_q_learning(env, steps, alpha, epsilon, gamma):
    """A compiled function from a seed to the table: one `lax.scan` over a deterministic task's `P`.

    It does less than we do. It takes the first of tied actions, since random ties halve its speed.
    """
    import jax
    import jax.numpy as jnp

    table, time_limit = env.unwrapped.P, env.spec.max_episode_steps
    start = int(env.unwrapped.initial_state_distrib.argmax())
    outcomes = np.array([[entries[0] for entries in row.values()] for row in table.values()])
    next_states, rewards = jnp.array(outcomes[..., 1], jnp.int32), jnp.array(outcomes[..., 2], jnp.float32)
    ends = jnp.array(outcomes[..., 3], bool)

    def step(carry, drawn):
        q, state, length = carry
        explores, random_action = drawn
        action = jnp.where(explores, random_action, q[state].argmax())
        next_state, ended = next_states[state, action], ends[state, action]
        target = rewards[state, action] + gamma * jnp.where(ended, 0.0, q[next_state].max())
        q = q.at[state, action].add(alpha * (target - q[state, action]))
        stops = ended | (length + 1 >= time_limit)
        return (q, jnp.where(stops, start, next_state), jnp.where(stops, 0, length + 1)), None

    @jax.jit
    def train(seed):
        # Drawing all numbers before the loop is much quicker than splitting a key in it.
        bits = jax.random.bits(jax.random.key(seed), (steps,), jnp.uint32)
        drawn = (bits < np.uint32(epsilon * 2**32), (bits % rewards.shape[1]).astype(jnp.int32))
        return jax.lax.scan(step, (jnp.zeros(rewards.shape), jnp.int32(start), jnp.int32(0)), drawn)[0][0]

    return lambda seed: np.asarray(train(seed))
