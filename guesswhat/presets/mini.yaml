# A first run on real games. Chosen by REINFORCE's validation success on a stand-in; see docs/rehearsals.md.
seeds: [0]
methods:
  plus: {taus: [1.0], rl: {guesser_lr: 0.001, batch_size: 64}}
data: {source: guesswhat, max_games: 30000, min_word_count: 12}
features: {backbone: vgg16}
oracle: {epochs: 8, patience: 2}
guesser: {epochs: 10, patience: 2}
# After so little RL, greedy QGen still asks in circles, and that hides what it has learned.
qgen: {word_size: 48, hidden_size: 128, batch_size: 64, epochs: 6, patience: 2}
game: {decoding: {no_repeats: true}}
rl: {epochs: 4, guesser_lr: 0.001}
