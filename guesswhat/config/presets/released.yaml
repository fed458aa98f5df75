# The authors' released code, wherever it differs from their paper. docs/method.md lists what is left.
methods:
  # Their four runs had different random numbers. Their Parallel-TPG never plays at its second temperature.
  single: {reseed: 1}
  parallel: {taus: [1.0], guesser_steps: 2, reseed: 2}
  dynamic: {reseed: 3}
features: {layer: fc7, fit: squash, normalize: true}
oracle: {model: released, dropout: 0.0, patience: 10}
guesser: {model: released, dropout: 0.0, patience: 10}
qgen: {model: released, dropout: 0.0, patience: 10, lr_decay: 0.5, lr_min: 0.00003125, reduction: sum, clamp: 5.0}
rl: {tempering: false, guess: argmax, reset_baseline: true, lagged_baseline: true, clamp_guesser: false}
