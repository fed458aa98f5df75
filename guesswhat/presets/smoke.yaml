# Just enough to run every stage. The scores mean nothing.
seeds: [0]
data: {scenes: 120, games_per_picture: 4}
features: {backbone: none}
oracle: {word_size: 16, hidden_size: 24, object_size: 8, mlp_size: 32, lr: 0.01, batch_size: 64, epochs: 4}
guesser: {word_size: 16, hidden_size: 24, object_size: 8, lr: 0.01, batch_size: 32, epochs: 4}
qgen: {word_size: 16, hidden_size: 24, lr: 0.02, batch_size: 32, epochs: 8}
rl: {epochs: 2, batch_size: 32}
