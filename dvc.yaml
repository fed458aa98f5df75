# Each stage lists just the params and source files that decide its result; a test holds the lists to the imports.
stages:
  check:
    desc: Refuse a bad params.yaml before anything trains.
    cmd: python -m stages.check
    deps:
      - stages/watch
      - stages/check.py
      - stages/params.py
      - stages/paths.py
      - stages/progress.py
      - stages/wiring.py
      - guesswhat/device.py
      - guesswhat/errors.py
      - guesswhat/formats.py
      - guesswhat/results.py
      - guesswhat/schema.py
      - guesswhat/settings.py
      - guesswhat/timing.py
      - guesswhat/yamlfile.py
    params:
      - params.yaml:
    outs:
      - data/checked.txt

  inputs:
    desc: Fingerprint the user's own files.
    cmd: python -m stages.inputs
    deps:
      - data/checked.txt
      - stages/watch
      - stages/inputs.py
      - guesswhat/data/fingerprints.py
      - guesswhat/data/source.py
    params:
      - data.path
      - features.backbone
      - features.weights
    outs:
      - data/inputs/games.json
      - data/inputs/pictures.json
      - data/inputs/weights.json

  download:
    desc: Generate, download or find the raw files.
    cmd: python -m stages.download
    deps:
      - data/inputs/games.json
      - data/inputs/pictures.json
      - stages/download.py
      - guesswhat/data/acquire.py
      - guesswhat/data/coco.py
      - guesswhat/data/decoding.py
      - guesswhat/data/download.py
      - guesswhat/data/fingerprints.py
      - guesswhat/data/layouts.py
      - guesswhat/data/limits.py
      - guesswhat/data/pictures.py
      - guesswhat/data/records.py
      - guesswhat/data/scenes.py
      - guesswhat/data/source.py
    params:
      - data.source
      - data.path
      - data.max_games
      - data.scenes
      - data.seed
      - download
      - features.backbone
    outs:
      - data/raw
      - data/timings/download.json

  prepare:
    desc: Write the games as Parquet, and build the vocabulary.
    cmd: python -m stages.prepare
    deps:
      - data/raw
      - stages/prepare.py
      - guesswhat/data/census.py
      - guesswhat/data/coco.py
      - guesswhat/data/layouts.py
      - guesswhat/data/limits.py
      - guesswhat/data/prepare.py
      - guesswhat/data/records.py
      - guesswhat/data/scripted.py
      - guesswhat/data/source.py
      - guesswhat/data/table.py
      - guesswhat/data/vocabulary.py
    params:
      - data.max_games
      - data.games_per_picture
      - data.seed
      - data.min_word_count
    outs:
      - data/games
      - data/timings/prepare.json

  features:
    desc: Compute each picture's image vector.
    cmd: python -m stages.features
    deps:
      - data/raw
      - data/games
      - data/inputs/pictures.json
      - data/inputs/weights.json
      - stages/features.py
      - guesswhat/data/backbones.py
      - guesswhat/data/decoding.py
      - guesswhat/data/extraction.py
      - guesswhat/data/features.py
      - guesswhat/data/pictures.py
      - guesswhat/data/records.py
      - guesswhat/data/source.py
      - guesswhat/data/table.py
      - guesswhat/data/vocabulary.py
    params:
      - features.backbone
      - features.weights
      - features.layer
      - features.fit
      - features.normalize
      - features.half
    outs:
      - data/features.safetensors
      - data/timings/features.json

  oracle:
    desc: Pretrain the Oracle.
    cmd: python -m stages.oracle
    deps:
      - data/games
      - stages/oracle.py
      - stages/pretraining.py
      - guesswhat/curve.py
      - guesswhat/data/games.py
      - guesswhat/data/records.py
      - guesswhat/data/table.py
      - guesswhat/data/vocabulary.py
      - guesswhat/models/base.py
      - guesswhat/models/kernels.py
      - guesswhat/models/oracle.py
      - guesswhat/models/reading.py
      - guesswhat/models/storage.py
      - guesswhat/models/tape.py
      - guesswhat/training/best.py
      - guesswhat/training/oracle.py
      - guesswhat/training/supervised.py
    params:
      - oracle
    outs:
      - data/models/oracle
      - data/timings/oracle.json

  guesser:
    desc: Pretrain the Guesser.
    cmd: python -m stages.guesser
    deps:
      - data/games
      - stages/guesser.py
      - stages/pretraining.py
      - guesswhat/curve.py
      - guesswhat/data/games.py
      - guesswhat/data/records.py
      - guesswhat/data/table.py
      - guesswhat/data/vocabulary.py
      - guesswhat/models/base.py
      - guesswhat/models/belief.py
      - guesswhat/models/bidirectional.py
      - guesswhat/models/earlier.py
      - guesswhat/models/guesser.py
      - guesswhat/models/kernels.py
      - guesswhat/models/kinds.py
      - guesswhat/models/qgen.py
      - guesswhat/models/questioner.py
      - guesswhat/models/reading.py
      - guesswhat/models/search.py
      - guesswhat/models/storage.py
      - guesswhat/models/tape.py
      - guesswhat/training/best.py
      - guesswhat/training/guesser.py
      - guesswhat/training/supervised.py
    params:
      - guesser
    outs:
      - data/models/guesser
      - data/timings/guesser.json

  belief:
    desc: Pretrain the Guesser that `plus` starts from.
    cmd: python -m stages.belief
    deps:
      - data/games
      - stages/belief.py
      - stages/pretraining.py
      - guesswhat/curve.py
      - guesswhat/data/games.py
      - guesswhat/data/records.py
      - guesswhat/data/table.py
      - guesswhat/data/vocabulary.py
      - guesswhat/models/base.py
      - guesswhat/models/belief.py
      - guesswhat/models/bidirectional.py
      - guesswhat/models/earlier.py
      - guesswhat/models/guesser.py
      - guesswhat/models/kernels.py
      - guesswhat/models/kinds.py
      - guesswhat/models/qgen.py
      - guesswhat/models/questioner.py
      - guesswhat/models/reading.py
      - guesswhat/models/search.py
      - guesswhat/models/storage.py
      - guesswhat/models/tape.py
      - guesswhat/training/best.py
      - guesswhat/training/guesser.py
      - guesswhat/training/supervised.py
    params:
      - guesser
    outs:
      - data/models/belief
      - data/timings/belief.json

  other_oracle:
    desc: Pretrain an Oracle from another seed, which no agent learns with.
    cmd: python -m stages.other_oracle
    deps:
      - data/games
      - stages/other_oracle.py
      - stages/pretraining.py
      - guesswhat/curve.py
      - guesswhat/data/games.py
      - guesswhat/data/records.py
      - guesswhat/data/table.py
      - guesswhat/data/vocabulary.py
      - guesswhat/models/base.py
      - guesswhat/models/kernels.py
      - guesswhat/models/oracle.py
      - guesswhat/models/reading.py
      - guesswhat/models/storage.py
      - guesswhat/models/tape.py
      - guesswhat/training/best.py
      - guesswhat/training/oracle.py
      - guesswhat/training/supervised.py
    params:
      - oracle
    outs:
      - data/models/other_oracle
      - data/timings/other_oracle.json

  qgen:
    desc: Pretrain QGen.
    cmd: python -m stages.qgen
    deps:
      - data/games
      - data/features.safetensors
      - stages/pretraining.py
      - stages/qgen.py
      - guesswhat/curve.py
      - guesswhat/data/features.py
      - guesswhat/data/games.py
      - guesswhat/data/records.py
      - guesswhat/data/table.py
      - guesswhat/data/vocabulary.py
      - guesswhat/models/base.py
      - guesswhat/models/belief.py
      - guesswhat/models/bidirectional.py
      - guesswhat/models/earlier.py
      - guesswhat/models/guesser.py
      - guesswhat/models/kernels.py
      - guesswhat/models/kinds.py
      - guesswhat/models/qgen.py
      - guesswhat/models/questioner.py
      - guesswhat/models/reading.py
      - guesswhat/models/search.py
      - guesswhat/models/storage.py
      - guesswhat/models/tape.py
      - guesswhat/training/best.py
      - guesswhat/training/qgen.py
      - guesswhat/training/supervised.py
    params:
      - qgen
    outs:
      - data/models/qgen
      - data/timings/qgen.json

  rl:
    desc: Train QGen and the Guesser by self-play.
    matrix:
      method: ${methods}
      seed: ${seeds}
    cmd: python -m stages.rl ${item.method} ${item.seed}
    deps:
      - data/games
      - data/features.safetensors
      - data/models/oracle
      - data/models/guesser
      - data/models/belief
      - data/models/qgen
      - stages/rl.py
      - stages/rl_run.py
      - guesswhat/curve.py
      - guesswhat/data/features.py
      - guesswhat/data/games.py
      - guesswhat/data/published.py
      - guesswhat/data/records.py
      - guesswhat/data/table.py
      - guesswhat/data/vocabulary.py
      - guesswhat/models/base.py
      - guesswhat/models/belief.py
      - guesswhat/models/bidirectional.py
      - guesswhat/models/earlier.py
      - guesswhat/models/guesser.py
      - guesswhat/models/kernels.py
      - guesswhat/models/kinds.py
      - guesswhat/models/oracle.py
      - guesswhat/models/qgen.py
      - guesswhat/models/questioner.py
      - guesswhat/models/reading.py
      - guesswhat/models/search.py
      - guesswhat/models/storage.py
      - guesswhat/models/tape.py
      - guesswhat/selfplay/answerer.py
      - guesswhat/selfplay/asker.py
      - guesswhat/selfplay/batch.py
      - guesswhat/selfplay/choosers.py
      - guesswhat/selfplay/engine.py
      - guesswhat/selfplay/players.py
      - guesswhat/selfplay/stepwise.py
      - guesswhat/tempering.py
      - guesswhat/training/best.py
      - guesswhat/training/capture.py
      - guesswhat/training/capture_trial.py
      - guesswhat/training/plus.py
      - guesswhat/training/policy_gradient.py
      - guesswhat/training/rl.py
      - guesswhat/training/supervised.py
    params:
      - methods.${item.method}
      - game
      - rl
    outs:
      - data/runs/${item.method}/${item.seed}
      - data/timings/rl-${item.method}-${item.seed}.json

  evaluate:
    desc: Play the validation and test games with every agent.
    cmd: python -m stages.evaluate
    deps:
      - data/games
      - data/features.safetensors
      - data/models/oracle
      - data/models/guesser
      - data/models/qgen
      - data/models/other_oracle
      - data/runs
      - stages/evaluate.py
      - guesswhat/curve.py
      - guesswhat/data/features.py
      - guesswhat/data/games.py
      - guesswhat/data/layouts.py
      - guesswhat/data/limits.py
      - guesswhat/data/new_objects.py
      - guesswhat/data/records.py
      - guesswhat/data/table.py
      - guesswhat/data/vocabulary.py
      - guesswhat/evaluation.py
      - guesswhat/models/base.py
      - guesswhat/models/belief.py
      - guesswhat/models/bidirectional.py
      - guesswhat/models/earlier.py
      - guesswhat/models/guesser.py
      - guesswhat/models/kernels.py
      - guesswhat/models/kinds.py
      - guesswhat/models/oracle.py
      - guesswhat/models/qgen.py
      - guesswhat/models/questioner.py
      - guesswhat/models/reading.py
      - guesswhat/models/search.py
      - guesswhat/models/storage.py
      - guesswhat/models/tape.py
      - guesswhat/results.py
      - guesswhat/selfplay/answerer.py
      - guesswhat/selfplay/asker.py
      - guesswhat/selfplay/batch.py
      - guesswhat/selfplay/choosers.py
      - guesswhat/selfplay/engine.py
      - guesswhat/selfplay/players.py
      - guesswhat/selfplay/stepwise.py
      - guesswhat/tempering.py
      - guesswhat/training/best.py
      - guesswhat/training/guesser.py
      - guesswhat/training/oracle.py
      - guesswhat/training/qgen.py
      - guesswhat/training/supervised.py
    params:
      - methods
      - seeds
      - game
      - evaluate
    outs:
      - data/evaluation
      - data/timings/evaluate.json

  report:
    desc: Write Table 1, the verdicts on the paper's claims, the plots and the dialogues.
    cmd: python -m stages.report
    deps:
      - data/raw
      - data/games
      - data/models/oracle
      - data/models/guesser
      - data/models/qgen
      - data/runs
      - data/evaluation
      - data/timings
      - data/inputs/pictures.json
      - stages/report.py
      - guesswhat/analysis/claims.py
      - guesswhat/analysis/intervals.py
      - guesswhat/analysis/keywords.py
      - guesswhat/analysis/language.py
      - guesswhat/analysis/success.py
      - guesswhat/curve.py
      - guesswhat/data/decoding.py
      - guesswhat/data/pictures.py
      - guesswhat/data/provenance.py
      - guesswhat/data/published.py
      - guesswhat/data/records.py
      - guesswhat/data/source.py
      - guesswhat/data/table.py
      - guesswhat/data/vocabulary.py
      - guesswhat/report/about.py
      - guesswhat/report/beyond.py
      - guesswhat/report/boxes.py
      - guesswhat/report/build.py
      - guesswhat/report/cells.py
      - guesswhat/report/colours.py
      - guesswhat/report/language.py
      - guesswhat/report/markup.py
      - guesswhat/report/pages.py
      - guesswhat/report/plots.py
      - guesswhat/report/published.py
      - guesswhat/report/runaway.py
      - guesswhat/report/samples.py
      - guesswhat/report/stored.py
      - guesswhat/report/tables.py
      - guesswhat/report/verdicts.py
      - guesswhat/results.py
      - guesswhat/report/templates
      - guesswhat/data/published-curves.csv
      - guesswhat/presets/__init__.py
      - guesswhat/presets/paper.yaml
    params:
      - method
      - seeds
      - methods
      - data
      - features.backbone
      - features.weights
      - features.layer
      - features.fit
      - features.normalize
      - features.half
      - oracle
      - guesser
      - qgen
      - game
      - rl
      - evaluate
      - report
    metrics:
      - reports/metrics.json: {cache: false}
    outs:
      - reports/index.html: {cache: false}
      - reports/table1.md: {cache: false}
      - reports/table1.tex: {cache: false}
      - reports/about.md: {cache: false}
      - reports/claims.md: {cache: false}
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
    deps:
      - data/games
      - data/features.safetensors
      - data/models/oracle
      - data/runs/${method}
      - stages/agent.py
      - guesswhat/agent.py
      - guesswhat/curve.py
      - guesswhat/data/backbones.py
      - guesswhat/data/decoding.py
      - guesswhat/data/features.py
      - guesswhat/data/games.py
      - guesswhat/data/provenance.py
      - guesswhat/data/published.py
      - guesswhat/data/records.py
      - guesswhat/data/table.py
      - guesswhat/data/vocabulary.py
      - guesswhat/export.py
      - guesswhat/models/base.py
      - guesswhat/models/belief.py
      - guesswhat/models/bidirectional.py
      - guesswhat/models/earlier.py
      - guesswhat/models/guesser.py
      - guesswhat/models/kernels.py
      - guesswhat/models/kinds.py
      - guesswhat/models/oracle.py
      - guesswhat/models/qgen.py
      - guesswhat/models/questioner.py
      - guesswhat/models/reading.py
      - guesswhat/models/search.py
      - guesswhat/models/storage.py
      - guesswhat/models/tape.py
      - guesswhat/report/cells.py
      - guesswhat/report/markup.py
      - guesswhat/selfplay/answerer.py
      - guesswhat/selfplay/asker.py
      - guesswhat/selfplay/batch.py
      - guesswhat/selfplay/choosers.py
      - guesswhat/selfplay/conversation.py
      - guesswhat/selfplay/engine.py
      - guesswhat/selfplay/players.py
      - guesswhat/selfplay/stepwise.py
      - guesswhat/tempering.py
    params:
      - method
      - seeds
      - data
      - game
      - evaluate
    outs:
      - data/agent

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
