CartPole-v1:
  policy: MlpPolicy
  n_timesteps: 50000
  prioritized: true

MountainCar-v0:
  policy: MlpPolicy
  n_timesteps: 120000
  normalize: true
  double: true
  dueling: true
  n_steps: 4
  gamma: 0.99
  learning_rate: lin_0.003
  batch_size: 128
  buffer_size: 30000
  target_update_interval: 300
  max_grad_norm: 10
  exploration_fraction: 0.2
  exploration_final_eps: 0.03

Acrobot-v1:
  policy: MlpPolicy
  n_timesteps: 100000
  double: true
  dueling: true
  n_steps: 3
  gamma: 0.99
  learning_rate: lin_0.002
  batch_size: 128
  buffer_size: 50000
  target_update_interval: 250
  max_grad_norm: 10
  exploration_final_eps: 0.03
  policy_kwargs:
    net_arch: [128, 128]
