# Every setting. `guesswhat preset NAME` writes the values; as committed, they are those of the preset `demo`.

method: reinforce  # the entry of `methods`, or the planner, that is exported, and whose score leads reports/metrics.json
seeds: [0]  # each has its own pretraining, and a run of each method
device: auto  # auto, cpu, cuda or cuda:N. A change retrains nothing
workers: 2  # processes that decode pictures for a GPU. A change retrains nothing

launch:  # where the jobs run; see docs/cluster.md. A change retrains nothing
  executor: local  # local (all the cores, or all the visible GPUs) or slurm
  jobs: null  # at most this many at once, or in Slurm's queue; null for as many as fit
  partition: null  # slurm: null for the cluster's default
  account: null  # slurm: null for your default
  time: 240  # slurm: minutes for a job. At this limit it is requeued, and goes on from its checkpoint
  memory: 16G  # slurm: for a job
  cpus: null  # slurm: for a job; null for as many as it has threads, or 4
  gpus: null  # slurm: 0 or 1 for a job; null for 1 if `device` is cuda or the models are as wide as the paper's
  options: null  # slurm: other options of sbatch, such as {qos: long, exclusive: true, mem-per-cpu: 4G}

methods:  # one row of Table 1 each. A new entry is a new row
  reinforce:
    schedule: single  # one temperature throughout
    tau: 1.0  # 1 draws from the policy itself; 0 is greedy
  single:
    schedule: single  # one temperature throughout
    tau: 1.5  # above 1 explores more
    reseed: 0  # another number gives other training games and random words
  parallel:
    schedule: parallel  # each game is played once at each temperature; the gradients add up
    taus: [1.0, 1.5]  # the temperatures
    guesser_steps: 1  # updates of the Guesser on each batch
    reseed: 0  # see single
  dynamic:
    schedule: dynamic  # a temperature for each word, from the tf-idf of the likeliest one
    tau_min: 0.5  # the temperature at tfidf_min and below
    tau_max: 1.5  # the temperature at tfidf_max and above
    tfidf_min: 0.0  # in occurrences per dialogue
    tfidf_max: 8.0  # in occurrences per dialogue
    reseed: 0  # see single
  plus:  # not from the paper, and marked so in Table 1
    schedule: parallel  # each game is played once for each of taus
    taus: [1.0, 1.0]  # with no tempering
    # Any entry can have `guesser`, `decoding` and `rl`.
    guesser: belief  # a Guesser that updates a belief at each answer, and is supervised at every turn
    decoding:  # added to game.decoding
      no_repeats: true  # see game.decoding
      stop_at: 0.99  # see game.decoding
    rl:  # in the place of the same keys under `rl`
      optimizer: adam  # sgd or adam
      lr: 0.0003  # QGen's learning rate
      guesser_lr: 0.003  # the Guesser's learning rate
      batch_size: 16  # games per update
  # A control is an entry that exists to be compared with another. `control_for` names that other entry, and the
  # report then judges the pair. A change to it retrains nothing. `guesswhat preset --seeds N` adds these controls:
  # reinforce-twice: {schedule: parallel, taus: [1.0, 1.0], control_for: parallel}
  # guesser-only: {schedule: single, tau: 1.0, freeze: qgen, control_for: reinforce}
  # reinforce-matched: REINFORCE with the `taus` and the `rl` of `plus`, and with `control_for: plus`
  # Any entry can have `freeze`, which is qgen or guesser.
  # docs/extending.md has the other keys that an entry can have, such as `question_cost`, and plug-ins.
  # ppo: {schedule: single, tau: 1.0, learner: ppo}
  # distilled: {schedule: single, tau: 1.0, start_from: planner, description: Imitates the planner first.}

questioners:  # players that need no RL get a row too
  planner:  # not from the paper
    ask: planner  # asks by expected information gain
    decoding:  # the rules of game.decoding do not apply to a questioner, but it can have a stop_at of its own
      stop_at: 0.99  # see game.decoding
  # mine: {ask: plugins.mine:ask}

data:
  source: demo  # demo (generated scenes), guesswhat (games in the dataset's format) or coco (any COCO-format folder)
  label: null  # a few words on what your data is, for every table and plot. A change retrains nothing
  path: null  # your folder, read in place. coco needs one, or its annotation file; guesswhat downloads when this is null
  max_games: null  # guesswhat: use the first games only, this many in all, and fetch just their photos
  scenes: 3000  # demo: pictures to generate
  games_per_picture: 6  # demo and coco: scripted games
  seed: 0  # demo and coco: for the scenes, the splits and the scripted players
  min_word_count: 3  # a word is in the vocabulary if the training games hold it this often
  colours: false  # demo and coco: the scripts also ask about colour, computed from the pixels
  ordinals: false  # demo and coco: they also ask "the second from the left?", and the players know each object's place
  absent_questions: true  # demo and coco: the Oracle also learns from questions about things that are not in the picture

download:  # for the source guesswhat, when data.path is null. Any address can be a list of mirrors
  folder: data/downloads  # kept outside DVC's cache, so that a broken download resumes
  games_url: https://florian-strub.com  # holds guesswhat.{train,valid,test}.jsonl.gz
  photos_url: https://s3.amazonaws.com/images.cocodataset.org  # holds train2014/ and val2014/
  train2014:
    url:  # COCO's training photos
    - https://s3.amazonaws.com/images.cocodataset.org/zips/train2014.zip
    - http://images.cocodataset.org/zips/train2014.zip
    bytes: 13510573713  # checked
    sha256: ede4087e640bddba550e090eae701092534b554b42b05ac33f0300b984b31775  # checked
  val2014:
    url:  # COCO's validation photos
    - https://s3.amazonaws.com/images.cocodataset.org/zips/val2014.zip
    - http://images.cocodataset.org/zips/val2014.zip
    bytes: 6645013297  # checked
    sha256: fe9be816052049c34717e077d9e34aa60814a55679f804cd043e3cbee3b9fde0  # checked

features:
  backbone: resnet18.a1_in1k  # vgg16, a timm model's name, detections, or none (QGen plays blind)
  weights: null  # a state dict for the backbone, in place of the download
  layer: fc8  # vgg16: fc8 or fc7. A timm model gives its pooled features
  fit: squash  # crop (as the backbone's makers did, which is usually the centre) or squash (the whole picture)
  normalize: true  # scale each picture's features to length 1
  half: true  # on a GPU, compute in half precision
  batch_size: 32  # on a GPU, pictures at a time
  objects: false  # give the Oracle and the Guessers the backbone's features of each object's crop
  detector: facebook/detr-resnet-50  # from huggingface.co: for the planner on photos, `detections`, and play on your own

oracle:
  model: mlp  # mlp (the paper's), released (the authors' code's) or a plug-in
  word_size: 32  # of the word embedding
  hidden_size: 64  # of the LSTM
  object_size: 32  # of the box's embedding, and of the category's
  mlp_size: 128  # of the hidden layer
  dropout: 0.1  # in pretraining only
  lr: 0.003  # Adam's learning rate
  lr_decay: 1.0  # multiplies the learning rate after each epoch
  lr_min: 0.0  # the decay stops here
  batch_size: 512  # questions per update
  epochs: 100  # at most
  patience: 5  # stop after this many epochs with no better validation accuracy
  seed: 0  # for the first weights, the order and dropout; each of `seeds` shifts it

guesser:
  model: memory  # memory (the paper's), released (the authors' code's), lstm (Strub et al. 2017), belief or a plug-in
  word_size: 32  # of the word embedding
  hidden_size: 64  # of the LSTM, the memory and the keys
  object_size: 32  # of the box's embedding, and of the category's
  hops: 2  # of attention over the facts
  dropout: 0.1  # in pretraining only
  lr: 0.003  # Adam's learning rate
  lr_decay: 1.0  # multiplies the learning rate after each epoch
  lr_min: 0.0  # the decay stops here
  batch_size: 128  # games per update
  epochs: 100  # at most
  patience: 5  # stop after this many epochs with no better validation accuracy
  seed: 0  # for the first weights, the order and dropout; each of `seeds` shifts it

qgen:
  model: seq2seq  # seq2seq (the paper's), released (the authors' code's), lstm (Strub et al. 2017) or a plug-in
  decoder: left-to-right  # left-to-right (the paper's), right-to-left or bidirectional (Su 2019)
  second_pass: 0  # bidirectional: at most this many more epochs, each direction attending to the other's predictions
  word_size: 32  # of the word embedding, which encoder and decoder share
  hidden_size: 64  # of both LSTMs
  dropout: 0.1  # in pretraining only
  lr: 0.008  # Adam's learning rate
  lr_decay: 1.0  # multiplies the learning rate after each epoch
  lr_min: 0.0  # the decay stops here
  batch_size: 128  # games or questions per update
  batch_unit: games  # games, or questions: whole games that hold about batch_size questions and ends
  reduction: mean  # mean or sum of the loss over a batch's words
  clamp: null  # each element of the gradient stays within plus and minus this; null for no limit
  epochs: 100  # at most
  patience: 3  # stop after this many epochs with no lower validation loss (bidirectional: no better accuracy)
  seed: 0  # for the first weights, the order and dropout; each of `seeds` shifts it

game:  # the rules of self-play, in RL and in evaluation
  max_questions: 8  # in one game
  max_words: 12  # in one question, the closing ? included
  oracle_noise: 0.0  # the share of Yes and No answers that are flipped, in training, validation and test
  decoding:  # rules for every agent outside training. Not from the paper. A change repeats no pretraining
    no_repeats: false  # QGen asks its best new question where it would have repeated one
    stop_at: null  # the dialogue ends once the Guesser gives one object this probability

rl:
  epochs: 8  # each shows every training picture once, with a random target
  validate_every: null  # validate and save a checkpoint only once in so many epochs, and after the last; null for every epoch
  batch_size: 64  # games per update
  optimizer: adam  # sgd or adam
  lr: 0.0003  # QGen's learning rate; 0 freezes it
  guesser_lr: 0.0003  # the Guesser's learning rate; 0 freezes it
  reduction: sum  # sum or mean of the gradient over a batch's games
  clamp: 5.0  # each element of the gradient stays within plus and minus this; null for no limit
  clamp_guesser: true  # false clamps QGen's gradient alone
  tempering: true  # false draws every word at temperature 1, as the authors' released code does
  guess: sample  # the guess in training: sample or argmax
  reset_baseline: false  # start the running mean of success afresh each epoch
  lagged_baseline: false  # leave the present batch out of that mean, which then starts at 0
  cuda_graph: auto  # on a GPU, replay each step as a CUDA graph: true, false, or auto (if a trial shows that it works)
  backend: auto  # auto (the fast engine, where it can serve) or plain (always the rollout under autograd)
  threads: 1  # CPU threads for training and scoring each run; null for all. Small models gain more from runs side by side

evaluate:  # how QGen writes in the reported games and in the exported agent. A change retrains nothing
  beam: 1  # paths kept for each direction; 1 is greedy
  min_words: 1  # in one question, not counting the closing ?
  length_penalty: 1.0  # finished questions are ranked by log p / length ** length_penalty
  max_questions: null  # in the place of game.max_questions, which training keeps
  oracle_noise: null  # further levels of noise to score every agent at, such as [0.1, 0.2]
  games: null  # score every row on the same random sample of this many games of each split; null for all

tune:  # the grid of `guesswhat tune`; see docs/extending.md. A change retrains nothing
  seeds: [1001, 1002]  # each trial runs with these, which must not be among `seeds`
  lr: [0.0001, 0.0003, 0.001, 0.003]  # QGen's learning rate in RL
  tau: [1.25, 1.5, 2.0]  # the highest temperature, of an entry that has one above 1
  entropy_bonus: [0.003, 0.01, 0.03]  # of an entry that has one; as many values as `tau`
  search: null  # another key for an entry in the place of those two, such as {ppo: {clip: [0.1, 0.2, 0.3]}}
  epochs: null  # a trial trains for at most so many epochs; null for as many as its entry

report:
  samples: 9  # test games to show: wins, losses and disagreements in turn
  seed: 0  # for drawing them, and the questions of the language measures
  games: null  # the ids of the test games to show instead, such as [12, 407]
  recorded: true  # show each sample's recorded dialogue
  publish: false  # put your data's pictures and recorded dialogues into the pages that git tracks, not in reports/private
  methods: null  # the rows and curves to show, in this order, such as [supervised, reinforce, dynamic]; null for all
  labels: null  # the names to show, such as {plus: Ours}
  tuned: null  # `guesswhat tune` records here how it tuned each entry
  comparisons: null  # further questions to judge, such as [{method: plus, against: parallel, gain: 2}]; see docs/report.md
