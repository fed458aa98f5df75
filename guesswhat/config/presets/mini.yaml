# A first run on real games. Chosen by REINFORCE's validation success on a stand-in; see docs/reproducing.md.
methods:
  plus: {taus: [1.0], rl: {lr: 0.0006, guesser_lr: 0.002, batch_size: 128}}
data: {source: guesswhat, max_games: 30000, min_word_count: 12, absent_questions: false}
features: {backbone: vgg16}
oracle: {epochs: 8, patience: 2}
guesser: {epochs: 10, patience: 2}
qgen: {word_size: 48, hidden_size: 128, batch_size: 64, epochs: 6, patience: 2}
# Greedy success swings from epoch to epoch, so a run needs enough of them for validation to choose from.
rl: {epochs: 12, batch_size: 128, lr: 0.0006, guesser_lr: 0.002}
