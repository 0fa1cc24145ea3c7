# The defaults were tuned on this task. DQN.yml has the harder ones.
CartPole-v1:
  policy: MlpPolicy
  n_timesteps: 50000
