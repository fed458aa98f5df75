# The long study of docs/findings.md: the demo's models on real photos, trained for 15,600 updates.
#
# The primary comparisons are the three TPGs against REINFORCE, in greedy play on the test games, with each run at
# its best epoch on validation. All six seeds are reported, whatever they show.
# The temperatures are the paper's. `guesswhat tune` runs once, and chooses only each method's learning rate, on
# two other seeds. Its trials have 7,800 updates, and its grid is not widened afterwards.

method: reinforce
seeds: [201, 202, 203, 204, 205, 206]
device: auto
workers: 2

methods:
  reinforce: {schedule: single, tau: 1.0, rl: {lr: 0.0005}}
  single: {schedule: single, tau: 1.5, rl: {lr: 5e-05}}
  parallel: {schedule: parallel, taus: [1.0, 1.5], rl: {lr: 0.0015}}
  dynamic: {schedule: dynamic, tau_min: 0.5, tau_max: 1.5, tfidf_min: 0.0, tfidf_max: 8.0, rl: {lr: 0.00015}}
  dynamic-exact: {schedule: dynamic, tau_min: 0.5, tau_max: 1.5, tfidf_min: 0.0, tfidf_max: 8.0, tempered_gradient: true, rl: {lr: 0.0005}}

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
  absent_questions: true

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
  batch_size: 32
  objects: false
  detector: facebook/detr-resnet-50

oracle:
  model: mlp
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
  batch_unit: games
  reduction: mean
  clamp: null
  epochs: 100
  patience: 5
  seed: 0

game:
  max_questions: 8
  max_words: 12
  oracle_noise: 0.0
  decoding:
    no_repeats: false
    stop_at: null

rl:
  epochs: 400
  validate_every: 8
  batch_size: 64
  optimizer: adam
  lr: 0.0003
  guesser_lr: 0.0003
  reduction: sum
  clamp: 5.0
  clamp_guesser: true
  tempering: true
  guess: sample
  reset_baseline: false
  lagged_baseline: false
  cuda_graph: auto
  backend: auto
  threads: 1

evaluate:
  beam: 1
  min_words: 1
  length_penalty: 1.0
  max_questions: null
  oracle_noise: null

tune:
  seeds: [1001, 1002]
  lr: [0.00005, 0.00015, 0.0005, 0.0015]
  tau: [1.5]
  entropy_bonus: [0.01]
  epochs: 200

report:
  samples: 9
  seed: 0
  recorded: true
  labels: {dynamic-exact: Exact Dynamic-TPG}
  comparisons:
  - {method: dynamic-exact, against: dynamic}
  tuned:
    reinforce: {trials: 4, seeds: [1001, 1002], at_edge: false, settings: se12d6084c1f9, inputs: if680ff114ac6, epochs: 200}
    single: {trials: 4, seeds: [1001, 1002], at_edge: true, settings: sdc9faaf5851b, inputs: i9213cf3f97c1, epochs: 200}
    parallel: {trials: 4, seeds: [1001, 1002], at_edge: true, settings: s693a56850dd2, inputs: i2b5e731364d8, epochs: 200}
    dynamic: {trials: 4, seeds: [1001, 1002], at_edge: false, settings: sac3eaa96a6ba, inputs: ib6c74da148c5, epochs: 200}
    dynamic-exact: {trials: 4, seeds: [1001, 1002], at_edge: false, settings: sfb3791207ccd, inputs: i67f7714de746, epochs: 200}
