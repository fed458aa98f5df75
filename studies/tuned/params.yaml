# The tuned study of docs/findings.md: the demo study's models on real photos, with every method tuned.
# `guesswhat tune` runs once over the grid below, which is not widened afterwards. All 20 replicates are then reported.
# The three TPGs against REINFORCE, in greedy play on test, are the primary comparisons.

method: reinforce
seeds: [101, 102, 103, 104, 105, 106, 107, 108, 109, 110, 111, 112, 113, 114, 115, 116, 117, 118, 119, 120]
device: auto
workers: 2

methods:
  reinforce: {schedule: single, rl: {lr: 0.00119}, tau: 1.0}
  single: {schedule: single, rl: {lr: 0.0003}, tau: 1.25}
  parallel: {schedule: parallel, rl: {lr: 0.001}, taus: [1.0, 1.5]}
  dynamic: {schedule: dynamic, rl: {lr: 0.001}, tau_min: 0.5, tau_max: 1.5, tfidf_min: 0.0, tfidf_max: 8.0}
  reinforce-twice: {schedule: parallel, rl: {lr: 0.0022}, taus: [1.0, 1.0], control_for: parallel}
  entropy-bonus: {schedule: single, rl: {lr: 0.0003}, tau: 1.0, entropy_bonus: 0.03}
  single-exact: {schedule: single, rl: {lr: 0.001}, tau: 1.25, tempered_gradient: true}

tune:
  seeds: [1001, 1002, 1003]
  lr: [0.0001, 0.0003, 0.001, 0.003]
  tau: [1.25, 1.5, 2.0]
  entropy_bonus: [0.003, 0.01, 0.03]

data:
  source: coco
  label: 3,546 GuessWhat?! photos at 320 pixels
  path: photos
  max_games: null
  scenes: 3000
  games_per_picture: 6
  seed: 0
  min_word_count: 3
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
  backbone: resnet18.a1_in1k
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
  epochs: 100
  patience: 5
  seed: 0

guesser:
  model: memory
  word_size: 32
  hidden_size: 64
  object_size: 32
  hops: 2
  dropout: 0.1
  lr: 0.003
  lr_decay: 1.0
  lr_min: 0.0
  batch_size: 128
  epochs: 100
  patience: 5
  seed: 0

qgen:
  model: seq2seq
  decoder: left-to-right
  second_pass: 0
  word_size: 32
  hidden_size: 64
  dropout: 0.1
  lr: 0.003
  lr_decay: 1.0
  lr_min: 0.0
  batch_size: 128
  epochs: 100
  patience: 5
  seed: 0

game:
  max_questions: 8
  max_words: 12
  decoding:
    no_repeats: false
    stop_at: null

rl:
  epochs: 8
  batch_size: 64
  optimizer: adam
  lr: 0.0003
  guesser_lr: 0.0003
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
  samples: 9
  tuned:
    reinforce: {trials: 12, seeds: [1001, 1002, 1003], at_edge: false, settings: sha-1038730e98ec}
    single: {trials: 12, seeds: [1001, 1002, 1003], at_edge: true, settings: sha-c29912edc8d8}
    parallel: {trials: 12, seeds: [1001, 1002, 1003], at_edge: false, settings: sha-de96b126960b}
    dynamic: {trials: 12, seeds: [1001, 1002, 1003], at_edge: false, settings: sha-2db8fe956877}
    reinforce-twice: {trials: 12, seeds: [1001, 1002, 1003], at_edge: false, settings: sha-78ababeca639}
    entropy-bonus: {trials: 12, seeds: [1001, 1002, 1003], at_edge: true, settings: sha-de8ba5a053ab}
    single-exact: {trials: 12, seeds: [1001, 1002, 1003], at_edge: true, settings: sha-fc1ef1ed49c0}
  seed: 0
  recorded: true
  labels: {reinforce-twice: REINFORCE played twice, entropy-bonus: Entropy bonus, single-exact: 'Single-TPG, exact gradient'}
  comparisons:
  - {method: single-exact, against: single}
