rlnotes/TicTacToe-v0:
  n_timesteps: 100000

rlnotes/ConnectFour-v0:
  n_timesteps: 1000000
