# Just enough to run every stage, and for the runs to differ. The scores mean nothing.
data: {scenes: 400, games_per_picture: 4}
features: {backbone: none}
oracle: {word_size: 16, hidden_size: 24, object_size: 8, mlp_size: 32, lr: 0.02, batch_size: 128, epochs: 8}
guesser: {word_size: 16, hidden_size: 24, object_size: 8, lr: 0.02, batch_size: 64, epochs: 10}
qgen: {word_size: 16, hidden_size: 24, lr: 0.03, batch_size: 64, epochs: 8}
rl: {epochs: 3, lr: 0.003, guesser_lr: 0.003}
