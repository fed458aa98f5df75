method: reinforce
seeds: [1, 2, 3, 4]
device: auto
workers: 2
launch: {executor: local, jobs: null, partition: null, account: null, time: 240, 
    memory: 16G, cpus: null, gpus: null, options: null}
methods:
  reinforce: {schedule: single, tau: 1.0}
  slips: {schedule: single, tau: 1.0, loss: plugins.slips:with_slips}
data: {source: guesswhat, label: 'a stand-in for GuessWhat?!, with scripted games',
  path: stand-in, max_games: 60000, scenes: 3000, games_per_picture: 6, seed: 0, 
    min_word_count: 12, colours: false, ordinals: false}
download:
  folder: data/downloads
  games_url: https://florian-strub.com
  photos_url: https://s3.amazonaws.com/images.cocodataset.org
  train2014:
    url: [https://s3.amazonaws.com/images.cocodataset.org/zips/train2014.zip, 
        http://images.cocodataset.org/zips/train2014.zip]
    bytes: 13510573713
    sha256: ede4087e640bddba550e090eae701092534b554b42b05ac33f0300b984b31775
  val2014:
    url: [https://s3.amazonaws.com/images.cocodataset.org/zips/val2014.zip, 
        http://images.cocodataset.org/zips/val2014.zip]
    bytes: 6645013297
    sha256: fe9be816052049c34717e077d9e34aa60814a55679f804cd043e3cbee3b9fde0
features: {backbone: none, weights: null, layer: fc7, fit: squash, normalize: 
    true, half: true, batch_size: 32, objects: false, detector: facebook/detr-resnet-50}
oracle: {word_size: 48, hidden_size: 64, object_size: 64, mlp_size: 192, dropout: 
    0.0, lr: 0.001, lr_decay: 1.0, lr_min: 0.0, batch_size: 64, epochs: 4, 
    patience: 10, seed: 0, model: released}
guesser: {model: released, word_size: 48, hidden_size: 64, object_size: 32, hops: 
    2, dropout: 0.0, lr: 0.001, lr_decay: 1.0, lr_min: 0.0, batch_size: 64, 
    epochs: 8, patience: 10, seed: 0}
qgen: {model: released, decoder: left-to-right, second_pass: 0, word_size: 48, 
    hidden_size: 64, dropout: 0.0, lr: 0.001, lr_decay: 0.5, lr_min: 3.125e-05, 
    batch_size: 64, epochs: 6, patience: 10, seed: 0, batch_unit: questions, 
    reduction: sum, clamp: 5.0}
game:
  max_questions: 8
  max_words: 12
  decoding: {no_repeats: false, stop_at: null}
rl: {epochs: 4, batch_size: 64, optimizer: sgd, lr: 0.001, guesser_lr: 0.0001, 
    reduction: sum, clamp: 5.0, tempering: false, guess: argmax, reset_baseline: 
    true, cuda_graph: auto, backend: auto, threads: 1, lagged_baseline: true, 
    clamp_guesser: false}
evaluate: {beam: 1, min_words: 1, length_penalty: 1.0, max_questions: null}
report: {samples: 9, seed: 0, recorded: false, publish: false, comparisons: null}
