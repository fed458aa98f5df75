# The rehearsal study of docs/findings.md. Its data is a stand-in that the project does not ship.

method: reinforce
seeds: [1, 2, 3, 4, 5, 6, 7, 8]
device: auto
workers: 2

methods:
  reinforce: {schedule: single, tau: 1.0}
  single: {schedule: single, tau: 1.5}
  parallel: {schedule: parallel, taus: [1.0, 1.5]}
  dynamic: {schedule: dynamic, tau_min: 0.5, tau_max: 1.5, tfidf_min: 0.0, tfidf_max: 8.0}
  single-weighted: {schedule: single, tau: 1.5, importance_weight: true}
  plus:
    schedule: single
    tau: 1.0
    guesser: belief
    decoding: {no_repeats: true, stop_at: 0.99}
    rl: {optimizer: adam, lr: 0.0006, guesser_lr: 0.002, batch_size: 128}
  reinforce-matched:
    control_for: plus
    schedule: single
    tau: 1.0
    rl: {optimizer: adam, lr: 0.0006, guesser_lr: 0.002, batch_size: 128}

data:
  source: guesswhat
  label: a stand-in for GuessWhat?!, with scripted games
  path: stand-in
  max_games: 45000
  scenes: 3000
  games_per_picture: 6
  seed: 0
  min_word_count: 12
  colours: false
  ordinals: false

download:
  folder: data/downloads
  games_url: https://florian-strub.com
  photos_url: https://s3.amazonaws.com/images.cocodataset.org
  train2014:
    url:
    - https://s3.amazonaws.com/images.cocodataset.org/zips/train2014.zip
    - http://images.cocodataset.org/zips/train2014.zip
    bytes: 13510573713
    sha256: ede4087e640bddba550e090eae701092534b554b42b05ac33f0300b984b31775
  val2014:
    url:
    - https://s3.amazonaws.com/images.cocodataset.org/zips/val2014.zip
    - http://images.cocodataset.org/zips/val2014.zip
    bytes: 6645013297
    sha256: fe9be816052049c34717e077d9e34aa60814a55679f804cd043e3cbee3b9fde0

features:
  backbone: none
  weights: null
  layer: fc8
  fit: squash
  normalize: true
  half: true
  objects: false
  detector: facebook/detr-resnet-50
  batch_size: 32

oracle:
  word_size: 32
  hidden_size: 64
  object_size: 32
  mlp_size: 128
  dropout: 0.1
  lr: 0.003
  lr_decay: 1.0
  lr_min: 0.0
  batch_size: 512
  epochs: 8
  patience: 2
  seed: 0

guesser:
  model: memory
  word_size: 64
  hidden_size: 128
  object_size: 128
  hops: 2
  dropout: 0.1
  lr: 0.001
  lr_decay: 1.0
  lr_min: 0.0
  batch_size: 64
  epochs: 10
  patience: 2
  seed: 0

qgen:
  model: seq2seq
  decoder: left-to-right
  second_pass: 0
  word_size: 48
  hidden_size: 128
  dropout: 0.1
  lr: 0.003
  lr_decay: 1.0
  lr_min: 0.0
  batch_size: 64
  epochs: 6
  patience: 2
  seed: 0

game:
  max_questions: 8
  max_words: 12
  decoding:
    no_repeats: false
    stop_at: null

rl:
  epochs: 4
  batch_size: 64
  optimizer: sgd
  lr: 0.001
  guesser_lr: 0.0001
  reduction: sum
  clamp: 5.0
  tempering: true
  guess: sample
  reset_baseline: false
  cuda_graph: auto
  backend: auto
  threads: 1

evaluate:
  beam: 1
  min_words: 1
  length_penalty: 1.0
  max_questions: null

report:
  samples: 6
  seed: 0
  recorded: false
  comparisons:
    - {method: single-weighted, primary: true}
    - {method: single-weighted, against: single}
