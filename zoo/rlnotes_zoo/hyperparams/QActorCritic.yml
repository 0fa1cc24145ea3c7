# The defaults were tuned on this task.
CartPole-v1:
  policy: MlpPolicy
  n_timesteps: 300000
