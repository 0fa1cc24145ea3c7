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

rlnotes/Go-v0:
  n_timesteps: 400000
  policy_target: rescaled_values
  trace_decay: 0.975
  training_simulations: 8
  n_games: 128
  reuse: 3
  batch_size: 128
  opening_moves: 4
  n_simulations: 400
