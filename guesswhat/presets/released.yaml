# The authors' released code, wherever it differs from their paper.
features: {layer: fc7, fit: squash, normalize: true}
oracle: {dropout: 0.0, patience: 10}
guesser: {dropout: 0.0, patience: 10}
qgen: {dropout: 0.0, patience: 10, lr_decay: 0.5, lr_min: 0.00005}
rl: {tempering: false, guess: argmax, reset_baseline: true}
