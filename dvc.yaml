# A stage's `deps` are its input data, then its script with the code that all stages share, then the folders of the
# library that it uses. A test checks that they cover every module that the stage imports.
# `check` writes the hashes of each stage's plug-ins into a file of data/plugins.
stages:
  check:
    desc: Refuse a bad params.yaml before anything trains.
    cmd: python -m stages.check
    deps: [plugins, stages/watch,
           stages/check.py, stages/common, guesswhat/config, guesswhat/storage,
           guesswhat/runtime]
    params:
      - params.yaml:
    outs: [data/checked.txt, data/settings/oracle.json, data/settings/guesser.json, data/settings/qgen.json,
           data/settings/replicate.json, data/plugins]

  inputs:
    desc: Fingerprint the user's own files.
    cmd: python -m stages.inputs
    deps: [data/checked.txt, stages/watch,
           stages/inputs.py, stages/common, guesswhat/config, guesswhat/storage,
           guesswhat/data/sources]
    params: [data.source, data.path, features.backbone, features.weights]
    outs: [data/inputs/games.json, data/inputs/pictures.json, data/inputs/weights.json]

  download:
    desc: Generate, download or find the raw files.
    cmd: python -m stages.download
    deps: [data/inputs/games.json, data/inputs/pictures.json,
           stages/download.py, stages/common, guesswhat/config, guesswhat/storage,
           guesswhat/data/games, guesswhat/data/images, guesswhat/data/sources, guesswhat/data/synthetic]
    params: [data.source, data.path, data.max_games, data.scenes, data.seed, download, features.backbone]
    outs: [data/raw, data/timings/download.json]

  prepare:
    desc: Write the games as Parquet, and build the vocabulary.
    cmd: python -m stages.prepare
    deps: [data/raw, data/inputs/pictures.json,
           stages/prepare.py, stages/common, guesswhat/config, guesswhat/storage,
           guesswhat/data/games, guesswhat/data/images, guesswhat/data/sources, guesswhat/data/synthetic]
    params: [data.max_games, data.games_per_picture, data.seed, data.min_word_count]
    outs: [data/games, data/timings/prepare.json]

  features:
    desc: Compute each picture's image vector.
    cmd: python -m stages.features
    deps: [data/raw, data/games, data/inputs/pictures.json, data/inputs/weights.json,
           stages/features.py, stages/common, guesswhat/config, guesswhat/storage,
           guesswhat/runtime, guesswhat/data/games, guesswhat/data/images, guesswhat/data/sources,
           guesswhat/data/synthetic]
    params: [features.backbone, features.weights, features.layer, features.fit, features.normalize, features.half]
    outs: [data/features.safetensors, data/timings/features.json]

  oracle:
    desc: Pretrain the Oracle.
    cmd: python -m stages.oracle
    deps: [data/games, data/settings/oracle.json,
           stages/oracle.py, stages/common, guesswhat/config, guesswhat/storage,
           guesswhat/runtime, guesswhat/data/games, guesswhat/models/common, guesswhat/models/oracle.py,
           guesswhat/selfplay/fast/lstm, guesswhat/training/best.py, guesswhat/training/pretraining]
    params: [oracle]
    outs: [data/models/oracle, data/timings/oracle.json]

  other_oracle:
    desc: Pretrain a second Oracle, which only evaluation uses.
    cmd: python -m stages.other_oracle
    deps: [data/games,
           stages/other_oracle.py, stages/common, guesswhat/config, guesswhat/storage,
           guesswhat/runtime, guesswhat/data/games, guesswhat/models/common, guesswhat/models/oracle.py,
           guesswhat/selfplay/fast/lstm, guesswhat/training/best.py, guesswhat/training/pretraining]
    params: [oracle]
    outs: [data/models/other_oracle, data/timings/other_oracle.json]

  guesser:
    desc: Pretrain the Guesser.
    cmd: python -m stages.guesser
    deps: [data/games, data/settings/guesser.json, data/plugins/guesser.json,
           stages/guesser.py, stages/common, guesswhat/config, guesswhat/storage,
           guesswhat/runtime, guesswhat/data/games, guesswhat/models/common, guesswhat/models/guesser,
           guesswhat/selfplay/fast/lstm, guesswhat/training/best.py, guesswhat/training/pretraining]
    # Not the whole section, so that `guesser.stop_at` repeats no pretraining. guesser.json adds the optional keys.
    params: [guesser.object_size, guesser.hops, guesser.word_size, guesser.hidden_size, guesser.dropout, guesser.lr,
             guesser.lr_decay, guesser.lr_min, guesser.batch_size, guesser.epochs, guesser.patience, guesser.seed]
    outs: [data/models/guesser, data/timings/guesser.json]

  belief:
    desc: Pretrain the Guesser that `plus` starts from.
    cmd: python -m stages.belief
    deps: [data/games, data/settings/guesser.json,
           stages/belief.py, stages/common, guesswhat/config, guesswhat/storage,
           guesswhat/runtime, guesswhat/data/games, guesswhat/models/common, guesswhat/models/guesser,
           guesswhat/selfplay/fast/lstm, guesswhat/training/best.py, guesswhat/training/pretraining]
    params: [guesser.object_size, guesser.hops, guesser.word_size, guesser.hidden_size, guesser.dropout, guesser.lr,
             guesser.lr_decay, guesser.lr_min, guesser.batch_size, guesser.epochs, guesser.patience, guesser.seed]
    outs: [data/models/belief, data/timings/belief.json]

  qgen:
    desc: Pretrain QGen.
    cmd: python -m stages.qgen
    deps: [data/games, data/features.safetensors, data/settings/qgen.json, data/plugins/qgen.json,
           stages/qgen.py, stages/common, guesswhat/config, guesswhat/storage,
           guesswhat/runtime, guesswhat/data/games, guesswhat/models/common, guesswhat/models/qgen,
           guesswhat/selfplay/fast/lstm, guesswhat/training/best.py, guesswhat/training/pretraining]
    # Not the whole section, so that `qgen.no_repeats` repeats no pretraining. qgen.json adds the optional keys.
    params: [qgen.decoder, qgen.word_size, qgen.hidden_size, qgen.dropout, qgen.lr, qgen.lr_decay, qgen.lr_min,
             qgen.batch_size, qgen.epochs, qgen.patience, qgen.seed]
    outs: [data/models/qgen, data/timings/qgen.json]

  replicate:
    desc: Pretrain a further seed's own Oracle, Guessers and QGen, if `rl.pretraining` is `own`.
    matrix:
      seed: ${seeds}
    cmd: python -m stages.replicate ${item.seed}
    deps: [data/games, data/features.safetensors, data/settings/replicate.json, data/settings/oracle.json,
           data/settings/guesser.json, data/settings/qgen.json, data/plugins/guesser.json, data/plugins/qgen.json,
           stages/replicate.py, stages/common, guesswhat/config, guesswhat/storage,
           guesswhat/runtime, guesswhat/data/games, guesswhat/models, guesswhat/selfplay/fast/lstm,
           guesswhat/training/best.py, guesswhat/training/pretraining]
    params: [oracle, guesser.object_size, guesser.hops, guesser.word_size, guesser.hidden_size, guesser.dropout,
             guesser.lr, guesser.lr_decay, guesser.lr_min, guesser.batch_size, guesser.epochs, guesser.patience,
             guesser.seed, qgen.decoder, qgen.word_size, qgen.hidden_size, qgen.dropout, qgen.lr, qgen.lr_decay,
             qgen.lr_min, qgen.batch_size, qgen.epochs, qgen.patience, qgen.seed]
    outs: ["data/replicates/${item.seed}", "data/timings/replicate-${item.seed}.json"]

  rl:
    desc: Train QGen and the Guesser by self-play.
    matrix:
      method: ${methods}
      seed: ${seeds}
    cmd: python -m stages.rl ${item.method} ${item.seed}
    deps: [data/games, data/features.safetensors, data/models/oracle, data/models/guesser, data/models/belief,
           data/models/qgen, "data/replicates/${item.seed}", "data/plugins/rl-${item.method}.json",
           stages/rl.py, stages/common, guesswhat/config, guesswhat/storage,
           guesswhat/runtime, guesswhat/data/games, guesswhat/data/provenance, guesswhat/models, guesswhat/selfplay,
           guesswhat/tempering.py, guesswhat/training/best.py, guesswhat/training/rl]
    params: ["methods.${item.method}", game, rl, qgen, guesser]
    outs: ["data/runs/${item.method}/${item.seed}", "data/timings/rl-${item.method}-${item.seed}.json"]

  evaluate:
    desc: Play the validation and test games with each agent that is new, and gather all the scores.
    cmd: python -m stages.evaluate
    deps: [data/games, data/features.safetensors, data/models/oracle, data/models/guesser, data/models/qgen,
           data/models/other_oracle, data/replicates, data/runs, data/settings/replicate.json,
           data/plugins/guesser.json, data/plugins/qgen.json,
           stages/evaluate.py, stages/score.py, stages/common, guesswhat/config, guesswhat/storage,
           guesswhat/runtime, guesswhat/data/games, guesswhat/data/sources, guesswhat/models, guesswhat/selfplay,
           guesswhat/tempering.py, guesswhat/training/best.py, guesswhat/training/pretraining, guesswhat/evaluation]
    params: [methods, seeds, game, evaluate, qgen, guesser, rl.threads]
    # It stays in place, so that an agent that has been scored under these settings is not scored again.
    outs: [data/evaluation: {persist: true}, data/timings/evaluate.json]

  report:
    desc: Write Table 1, the verdicts on the paper's claims, the plots and the dialogues.
    cmd: python -m stages.report
    deps: [data/raw, data/games, data/models/oracle, data/models/guesser, data/models/qgen, data/runs,
           data/evaluation, data/timings, data/inputs/pictures.json,
           stages/report.py, stages/common, guesswhat/config, guesswhat/storage,
           guesswhat/runtime/countdown.py, guesswhat/data, guesswhat/training/rl/entropy.py,
           guesswhat/presets/__init__.py,
           guesswhat/presets/paper.yaml, guesswhat/analysis, guesswhat/report]
    params: [method, seeds, methods, data, features.backbone, features.weights, features.layer, features.fit,
             features.normalize, features.half, oracle, guesser, qgen, game, rl, evaluate, report]
    metrics:
      - reports/metrics.json: {cache: false}
    outs:
      - reports/index.html: {cache: false}
      - reports/summary.md: {cache: false}
      - reports/table1.md: {cache: false}
      - reports/table1.tex: {cache: false}
      - reports/about.md: {cache: false}
      - reports/claims.md: {cache: false}
      - reports/claims.tex: {cache: false}
      - reports/breakdown.md: {cache: false}
      - reports/figures.tex: {cache: false}
      - reports/language.md: {cache: false}
      - reports/samples.md: {cache: false}
      - reports/samples.tex: {cache: false}
      - reports/tables: {cache: false}
      - reports/plots: {cache: false}
      - reports/samples: {cache: false}
      - reports/runs.csv: {cache: false}
      - reports/curves: {cache: false}
      - reports/success.png: {cache: false}
      - reports/pretraining.png: {cache: false}

  agent:
    desc: Export the run of `method` that is best on validation.
    cmd: python -m stages.agent
    deps: [data/games, data/features.safetensors, data/models/oracle, "data/runs/${method}",
           "data/plugins/rl-${method}.json",
           stages/agent.py, stages/common, guesswhat/config, guesswhat/storage,
           guesswhat/runtime, guesswhat/data/games, guesswhat/data/images, guesswhat/data/provenance,
           guesswhat/models, guesswhat/selfplay, guesswhat/tempering.py, guesswhat/agent, guesswhat/report/cells.py,
           guesswhat/report/markup.py]
    params: [method, seeds, data, game, evaluate, qgen, guesser]
    outs: [data/agent]

plots:
  - Validation success in RL:
      template: stages/by-method.vl.json
      x: epoch
      y: {reports/curves/rl.csv: valid_success}
  - Oracle:
      x: epoch
      y: {reports/curves/oracle.csv: [train_loss, valid_loss]}
  - Guesser:
      x: epoch
      y: {reports/curves/guesser.csv: [train_loss, valid_loss]}
  - QGen:
      x: epoch
      y: {reports/curves/qgen.csv: [train_loss, valid_loss]}
  - reports/success.png
