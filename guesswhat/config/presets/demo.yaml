# Generated scenes and small models. RL's optimiser and learning rate were chosen on validation, for all methods alike.
methods:
  plus: {taus: [1.0, 1.0], rl: {lr: 0.0003, guesser_lr: 0.003, batch_size: 16}}
data: {source: demo, absent_questions: true}
features: {backbone: resnet18.a1_in1k, fit: squash, normalize: true}
oracle: {word_size: 32, hidden_size: 64, object_size: 32, mlp_size: 128, dropout: 0.1, lr: 0.003, batch_size: 512, epochs: 100}
guesser: {word_size: 32, hidden_size: 64, object_size: 32, dropout: 0.1, lr: 0.003, batch_size: 128, epochs: 100}
qgen: {word_size: 32, hidden_size: 64, dropout: 0.1, lr: 0.003, batch_size: 128, batch_unit: games, epochs: 100}
rl: {epochs: 8, optimizer: adam, lr: 0.0003, guesser_lr: 0.0003, threads: 1}
