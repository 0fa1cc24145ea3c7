# The defaults were tuned on CartPole.
CartPole-v1:
  policy: MlpPolicy
  n_timesteps: 300000

rlnotes/ShortCorridor-v0:
  policy: MlpPolicy
  n_timesteps: 100000
  gamma: 1.0
