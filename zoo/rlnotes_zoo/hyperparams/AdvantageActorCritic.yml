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
  n_timesteps: 300000
  n_envs: 8
  average_reward: true
  n_steps: 32
  gae_lambda: 0.5
  # With less, the policy settles on its thresholds before the critic knows what a free server is worth.
  ent_coef: 0.4
  learning_rate: lin_0.02
  policy_kwargs: "dict(net_arch=[])"
