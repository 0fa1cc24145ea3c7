rlnotes/TicTacToe-v0:
  n_timesteps: 100000

rlnotes/ConnectFour-v0:
  n_timesteps: 20000000
  n_games: 1280
  training_simulations: 48
  reuse: 5
  batch_size: 1024
  learning_rate: lin_0.003
  policy_kwargs: "dict(net_arch=[256], optimizer_kwargs=dict(weight_decay=0.05))"
