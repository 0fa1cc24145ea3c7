CartPole-v1:
  policy: MlpPolicy
  n_timesteps: 300000

Pendulum-v1:
  policy: MlpPolicy
  n_timesteps: 1000000
  n_envs: 8
  normalize: true
  n_steps: 8
  gamma: 0.95
  gae_lambda: 0.9
  ent_coef: 0.001
  learning_rate: lin_0.001
  policy_kwargs: "dict(activation_fn=nn.ReLU)"

rlnotes/AccessControl-v0:
  policy: MlpPolicy
  n_timesteps: 150000
  average_reward: true
