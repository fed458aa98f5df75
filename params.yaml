# All the settings of the pipeline. `guesswhat preset NAME` writes a whole set of values into this file.
# Three models play the game: QGen asks the questions, the Oracle answers them, and the Guesser picks an object.
# They are first pretrained on recorded games. Each method of RL then trains QGen and the Guesser further.

method: reinforce  # the method (or the planner) whose agent is exported, and whose score leads reports/metrics.json. A change retrains nothing
seeds: [0]  # the whole study is repeated for each seed, with its own pretraining
device: auto  # auto, cpu, cuda or cuda:N. A change retrains nothing
workers: 2  # how many processes decode pictures for a GPU. A change retrains nothing

launch:  # where the jobs run; see docs/cluster.md. A change retrains nothing
  executor: local  # local (all the cores, or all the visible GPUs) or slurm
  jobs: null  # how many jobs may run at once, or be in Slurm's queue; null for as many as fit
  partition: null  # for Slurm: the partition; null for the cluster's default
  account: null  # for Slurm: the account; null for your default
  time: 240  # for Slurm: a job's time limit, in minutes. At this limit the job is requeued, and goes on from its checkpoint
  memory: 16G  # for Slurm: a job's memory
  cpus: null  # for Slurm: a job's CPUs; null for as many as it has threads, or 4
  gpus: null  # for Slurm: a job's GPUs, 0 or 1. null means 1 if `device` is cuda or qgen.hidden_size is 512 or more
  options: null  # for Slurm: other options of sbatch, such as {qos: long, exclusive: true, mem-per-cpu: 4G}

methods:  # the methods of RL. Each entry is trained for each seed, and gets a row in Table 1
  reinforce:
    schedule: single  # every word is drawn at the same temperature
    tau: 1.0  # the temperature. At 1, words are drawn from QGen's own distribution
  single:
    schedule: single  # every word is drawn at the same temperature
    tau: 1.5  # a temperature above 1 makes QGen explore more
    reseed: 0  # another number gives another run, with other training games and random words
  parallel:
    schedule: parallel  # each game is played once at each temperature, and the gradients are added
    taus: [1.0, 1.5]  # the temperatures
    guesser_steps: 1  # how often the Guesser is updated on each batch
    reseed: 0  # as in `single`
  dynamic:
    schedule: dynamic  # each word has its own temperature, which rises with the tf-idf of QGen's likeliest word
    tau_min: 0.5  # the temperature at tfidf_min and below
    tau_max: 1.5  # the temperature at tfidf_max and above
    tfidf_min: 0.0  # by tf-idf, the paper means how often QGen has said a word in training so far, per dialogue
    tfidf_max: 8.0  # in the same unit
    reseed: 0  # as in `single`
  plus:  # our own method, which is not from the paper
    schedule: parallel  # each game is played once for each value of `taus`
    taus: [1.0, 1.0]  # so it is played twice, with no tempering
    # Any entry can have `guesser`, `decoding` and `rl`.
    guesser: belief  # this Guesser updates each object's probability at every answer, and is told the target in training
    decoding:  # rules that this method follows in addition to those of game.decoding
      no_repeats: true  # see game.decoding
      stop_at: 0.99  # see game.decoding
    rl:  # this method's own values for these keys of the section `rl`
      optimizer: adam  # sgd or adam
      lr: 0.0003  # QGen's learning rate
      guesser_lr: 0.003  # the Guesser's learning rate
      batch_size: 16  # games per update
  # A control is an entry that exists to be compared with another. `control_for` names that other entry, and the
  # report then judges the pair. A change to `control_for` retrains nothing.
  # `guesswhat preset --seeds N` adds these controls:
  # reinforce-twice: {schedule: parallel, taus: [1.0, 1.0], control_for: parallel}
  # guesser-only: {schedule: single, tau: 1.0, freeze: qgen, control_for: reinforce}
  # reinforce-matched: REINFORCE with the `taus` and the `rl` of `plus`, and with `control_for: plus`
  # Any entry can have `freeze`, which is qgen or guesser.
  # docs/extending.md has the other keys that an entry can have, such as `question_cost`, and plug-ins.
  # ppo: {schedule: single, tau: 1.0, learner: ppo}
  # distilled: {schedule: single, tau: 1.0, start_from: planner, description: Imitates the planner first.}

questioners:  # players that ask without RL. Each gets a row in Table 1 too
  planner:  # not from the paper
    ask: planner  # it asks the question whose answer it expects to tell it most
    decoding:  # the rules of game.decoding do not apply to a questioner, but it can have a stop_at of its own
      stop_at: 0.99  # see game.decoding
  # mine: {ask: plugins.mine:ask}

data:
  source: demo  # demo (generated scenes), guesswhat (games in the dataset's format) or coco (any COCO-format folder)
  label: null  # a few words that describe your data in every table and plot. A change retrains nothing
  path: null  # your own folder of data, which the source coco needs. If it is null, the source guesswhat downloads the games
  max_games: null  # for guesswhat: use only this many games, and download only their photos; null for all
  scenes: 3000  # for demo: how many pictures to generate
  games_per_picture: 6  # for demo and coco: how many games the scripts play on each picture
  seed: 0  # for demo and coco: the random seed of the scenes, the splits and the scripts
  min_word_count: 3  # a word is in the vocabulary if the training games hold it this often
  colours: false  # for demo and coco: whether the scripts also ask about colours, which are computed from the pixels
  ordinals: false  # for demo and coco: whether they also ask "the second from the left?". The Oracle and the Guesser are then told each object's place
  absent_questions: true  # for demo and coco: whether the Oracle also learns from questions about things that are not in the picture

download:  # where the source guesswhat gets its files, if data.path is null. Any address can be a list of mirrors
  folder: data/downloads  # it lies outside DVC's cache, so that a broken download can go on
  games_url: https://florian-strub.com  # holds guesswhat.{train,valid,test}.jsonl.gz
  photos_url: https://s3.amazonaws.com/images.cocodataset.org  # holds train2014/ and val2014/
  train2014:
    url:  # COCO's training photos
    - https://s3.amazonaws.com/images.cocodataset.org/zips/train2014.zip
    - http://images.cocodataset.org/zips/train2014.zip
    bytes: 13510573713  # the download must have this size
    sha256: ede4087e640bddba550e090eae701092534b554b42b05ac33f0300b984b31775  # and this hash
  val2014:
    url:  # COCO's validation photos
    - https://s3.amazonaws.com/images.cocodataset.org/zips/val2014.zip
    - http://images.cocodataset.org/zips/val2014.zip
    bytes: 6645013297  # the download must have this size
    sha256: fe9be816052049c34717e077d9e34aa60814a55679f804cd043e3cbee3b9fde0  # and this hash

features:  # how a picture becomes the image features that QGen sees
  backbone: resnet18.a1_in1k  # the pretrained network: vgg16, a timm model's name, detections, or none (QGen then sees no picture)
  weights: null  # a file with the backbone's state dict, to use instead of downloading it
  layer: fc8  # for vgg16: the layer to take, fc8 or fc7. A timm model always gives its pooled features
  fit: squash  # how a picture is made square: crop (as the backbone's makers did, usually to the centre) or squash (stretch it)
  normalize: true  # scale each picture's features to length 1
  half: true  # on a GPU, compute in half precision
  batch_size: 32  # on a GPU, how many pictures are encoded at a time
  objects: false  # whether the Oracle and the Guesser also get the image features of each object's box
  detector: facebook/detr-resnet-50  # the object detector, from huggingface.co. It serves the backbone `detections`, play on your own photos, and the planner, except on generated scenes

oracle:  # the model that knows the target and answers, and its pretraining
  model: mlp  # mlp (the paper's), released (the authors' code's) or a plug-in
  word_size: 32  # the size of the word embedding
  hidden_size: 64  # the size of the LSTM
  object_size: 32  # the size of the embeddings of an object's box and of its category
  mlp_size: 128  # the size of the MLP's hidden layer
  dropout: 0.1  # the dropout probability, which applies only in pretraining
  lr: 0.003  # Adam's learning rate
  lr_decay: 1.0  # multiplies the learning rate after each epoch
  lr_min: 0.0  # the learning rate never decays below this
  batch_size: 512  # questions per update
  epochs: 100  # the most epochs to train for
  patience: 5  # stop after this many epochs with no better validation accuracy
  seed: 0  # seeds the initial weights, the order of the examples and dropout. Each of `seeds` shifts it

guesser:  # the model that reads the dialogue and picks an object, and its pretraining
  model: memory  # memory (the paper's), released (the authors' code's), lstm (Strub et al. 2017), belief or a plug-in
  word_size: 32  # the size of the word embedding
  hidden_size: 64  # the size of the LSTM and of the attention over the dialogue
  object_size: 32  # the size of the embeddings of an object's box and of its category
  hops: 2  # how many rounds of attention there are over the dialogue
  dropout: 0.1  # the dropout probability, which applies only in pretraining
  lr: 0.003  # Adam's learning rate
  lr_decay: 1.0  # multiplies the learning rate after each epoch
  lr_min: 0.0  # the learning rate never decays below this
  batch_size: 128  # games per update
  epochs: 100  # the most epochs to train for
  patience: 5  # stop after this many epochs with no better validation accuracy
  seed: 0  # seeds the initial weights, the order of the examples and dropout. Each of `seeds` shifts it

qgen:  # the model that asks the questions, and its pretraining
  model: seq2seq  # seq2seq (the paper's), released (the authors' code's), lstm (Strub et al. 2017) or a plug-in
  decoder: left-to-right  # left-to-right (the paper's), right-to-left or bidirectional (Su 2019)
  second_pass: 0  # for bidirectional: the most epochs of a second phase of pretraining; see docs/method.md
  word_size: 32  # the size of the word embedding, which encoder and decoder share
  hidden_size: 64  # the size of both LSTMs
  dropout: 0.1  # the dropout probability, which applies only in pretraining
  lr: 0.003  # Adam's learning rate
  lr_decay: 1.0  # multiplies the learning rate after each epoch
  lr_min: 0.0  # the learning rate never decays below this
  batch_size: 128  # games or questions per update
  batch_unit: games  # what batch_size counts: games or questions. A batch always consists of whole games
  reduction: mean  # how the losses of a batch's words are combined: mean or sum
  clamp: null  # each element of the gradient is clamped to plus or minus this; null for no limit
  epochs: 100  # the most epochs to train for
  patience: 5  # stop after this many epochs with no lower validation loss (for bidirectional, with no better accuracy)
  seed: 0  # seeds the initial weights, the order of the examples and dropout. Each of `seeds` shifts it

game:  # the rules of the game, in RL and in evaluation
  max_questions: 8  # the most questions in one game
  max_words: 12  # the most words in one question, including its closing ?
  oracle_noise: 0.0  # the share of Yes and No answers that are flipped, in training, validation and test
  decoding:  # rules that every agent of `methods` follows in validation and test. They are not from the paper. A change repeats no pretraining
    no_repeats: false  # if true, QGen asks its best new question wherever it would have repeated one
    stop_at: null  # if set, the dialogue ends once the Guesser gives one object this probability

rl:  # the settings of reinforcement learning that all methods share
  epochs: 8  # an epoch plays every training picture once, with a random target
  validate_every: null  # validate and save a checkpoint only once in so many epochs, and after the last; null for every epoch
  batch_size: 64  # games per update
  optimizer: adam  # sgd or adam
  lr: 0.0003  # QGen's learning rate; 0 freezes it
  guesser_lr: 0.0003  # the Guesser's learning rate; 0 freezes it
  reduction: sum  # how the gradients of a batch's games are combined: sum or mean
  clamp: 5.0  # each element of the gradient is clamped to plus or minus this; null for no limit
  clamp_guesser: true  # if false, only QGen's gradient is clamped
  tempering: true  # if false, every word is drawn at temperature 1, as the authors' released code does
  guess: sample  # how the Guesser picks an object in training: sample or argmax
  reset_baseline: false  # the baseline is a running mean of the reward. If true, it starts afresh in each epoch
  lagged_baseline: false  # if true, that mean covers only earlier batches, and is 0 for the first one
  cuda_graph: auto  # on a GPU, replay each step as a CUDA graph: true, false, or auto (only if a test shows that it works)
  backend: auto  # auto uses our fast engine wherever it can; plain always uses ordinary PyTorch with autograd
  threads: 1  # CPU threads for training and scoring each run; null for all. Small models gain more from runs side by side

evaluate:  # how QGen writes in the reported games and in the exported agent. A change retrains nothing
  beam: 1  # the width of the beam search; 1 is greedy decoding
  min_words: 1  # the fewest words in one question, not counting its closing ?
  length_penalty: 1.0  # finished questions are ranked by log p / length ** length_penalty
  max_questions: null  # if set, it replaces game.max_questions in the reported games, but not in training
  oracle_noise: null  # further levels of noise to score every agent at, such as [0.1, 0.2]
  games: null  # score every row on the same random sample of this many games of each split; null for all

tune:  # the values that `guesswhat tune` tries; see docs/extending.md. A change retrains nothing
  seeds: [1001, 1002]  # each trial runs with each of these seeds, which must not be among `seeds`
  lr: [0.0001, 0.0003, 0.001, 0.003]  # QGen's learning rate in RL
  tau: [1.25, 1.5, 2.0]  # the highest temperature, for a method that has one above 1
  entropy_bonus: [0.003, 0.01, 0.03]  # the weight of the entropy bonus, for a method that has one. List as many values as for `tau`
  search: null  # another key to tune for a method instead of `tau` or `entropy_bonus`, such as {ppo: {clip: [0.1, 0.2, 0.3]}}
  epochs: null  # a trial trains for at most so many epochs; null for as many as its method

report:  # what the report shows; see docs/report.md. A change retrains nothing
  samples: 9  # how many test games to show. They are drawn in turn from wins, losses and disagreements
  seed: 0  # the random seed for choosing those games, and any other sample that the report takes
  games: null  # the ids of the test games to show instead, such as [12, 407]
  recorded: true  # whether to show the dataset's own dialogue beside those of the agents
  publish: false  # if true, your pictures and recorded dialogues go into the pages that git tracks, and not only into reports/private
  methods: null  # the rows and curves to show, in this order, such as [supervised, reinforce, dynamic]; null for all
  labels: null  # the names to show, such as {plus: Ours}
  tuned: null  # `guesswhat tune` records here how it tuned each method
  comparisons: null  # further pairs of methods to compare, such as [{method: plus, against: parallel}]
