# Zhao & Tresp (2018). Where the paper is silent, the value is that of the authors' code.
seeds: [0]
methods:
  reinforce: {schedule: single, tau: 1.0}
  single: {schedule: single, tau: 1.5}
  parallel: {schedule: parallel, taus: [1.0, 1.5]}
  dynamic: {schedule: dynamic, tau_min: 0.5, tau_max: 1.5, tfidf_min: 0.0, tfidf_max: 8.0}
  # Not from the paper. A step plays as many games as one of Parallel-TPG's, and an epoch has half as many steps.
  plus: {taus: [1.0], beyond: {lr: 0.0001, guesser_lr: 0.0003, batch_size: 128}}
data:
  source: guesswhat
  max_games: null
  scenes: 3000
  games_per_picture: 6
  seed: 0
  min_word_count: 3
features:
  backbone: vgg16
  layer: fc8
  fit: crop
  normalize: false
oracle:
  word_size: 300
  hidden_size: 512
  object_size: 512
  mlp_size: 1536
  dropout: 0.5
  lr: 0.0001
  lr_decay: 1.0
  lr_min: 0.0
  batch_size: 64
  epochs: 30
  patience: 5
  seed: 0
guesser:
  model: memory
  stop_at: null
  word_size: 300
  hidden_size: 512
  object_size: 256
  hops: 2
  dropout: 0.5
  lr: 0.0001
  lr_decay: 1.0
  lr_min: 0.0
  batch_size: 64
  epochs: 30
  patience: 5
  seed: 0
qgen:
  model: seq2seq
  decoder: left-to-right
  second_pass: 0
  no_repeats: false
  word_size: 300
  hidden_size: 512
  dropout: 0.5
  lr: 0.001
  lr_decay: 1.0
  lr_min: 0.0
  batch_size: 64
  epochs: 30
  patience: 5
  seed: 0
game:
  max_questions: 8
  max_words: 12
rl:
  epochs: 80
  batch_size: 64
  optimizer: sgd
  lr: 0.001
  guesser_lr: 0.0001
  reduction: sum
  clamp: 5.0
  tempering: true
  guess: sample
  reset_baseline: false
  threads: null
evaluate:
  beam: 1
  min_words: 1
  length_penalty: 1.0
