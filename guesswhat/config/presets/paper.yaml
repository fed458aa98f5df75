# The settings as the paper's text has them.
# The paper's other values are the defaults in config/settings.py. `plus` and the planner are not from the paper.
# Expect the tempered methods to diverge in long runs. `tempered_gradient: true` in an entry prevents that.
seeds: [0]
questioners:
  planner: {decoding: {stop_at: 0.99}}
qgen: {batch_unit: questions}
methods:
  single: {reseed: 0}
  parallel: {guesser_steps: 1, reseed: 0}
  dynamic: {reseed: 0}
  # A step of `plus` plays as many games as one of Parallel-TPG's, and an epoch has half as many steps.
  plus: {taus: [1.0], rl: {lr: 0.0001, guesser_lr: 0.0003, batch_size: 128}}
