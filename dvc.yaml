# A stage's `deps` are its input data, then its script, then the code that can decide its result. Plumbing is left
# out, so it retrains nothing. A test checks the code against the imports, and the rest against guesswhat/jobs/tasks.py.
vars:
  - questioners: {}  # params.yaml adds its own to these

stages:
  check:
    desc: Refuse a bad params.yaml before anything trains, and hash each stage's plug-ins.
    cmd: python -m stages.check
    deps: [plugins, stages/watch, stages/check.py]
    params:
      - params.yaml:
    # checked.txt is not cached, so that this runs in every new copy of the project.
    outs: [data/checked.txt: {cache: false, persist: true}, data/plugins: {persist: true}]

  inputs:
    desc: Fingerprint the user's own files.
    cmd: python -m stages.inputs
    deps: [data/checked.txt, stages/watch, stages/inputs.py, guesswhat/data/sources]
    params: [data.source, data.path, features.backbone, features.weights]
    # This runs in every round of `guesswhat run`, while jobs read its outputs. So they persist, and
    # .dvc/config has `cache.type = copy`, without which DVC deletes each for a moment to link it again.
    outs: [data/inputs/games.json: {persist: true}, data/inputs/pictures.json: {persist: true},
           data/inputs/weights.json: {persist: true}]

  download:
    desc: Generate, download or find the raw files.
    cmd: python -m stages.download
    deps: [data/inputs/games.json, data/inputs/pictures.json,
           stages/download.py, guesswhat/versions.py, guesswhat/data/games, guesswhat/data/images,
           guesswhat/data/sources, guesswhat/data/synthetic]
    params: [data.source, data.path, data.max_games, data.scenes, data.seed, download, features.backbone]
    outs: [data/acquired, data/origins/download.json, data/timings/download.json]

  prepare:
    desc: Write the games as Parquet, and build the vocabulary.
    cmd: python -m stages.prepare
    deps: [data/acquired, data/inputs/pictures.json,
           stages/prepare.py, guesswhat/versions.py, guesswhat/data/games, guesswhat/data/images,
           guesswhat/data/sources, guesswhat/data/synthetic]
    params: [data.max_games, data.games_per_picture, data.seed, data.min_word_count, data.colours, data.ordinals]
    outs: [data/games, data/origins/prepare.json, data/timings/prepare.json]

  features:
    desc: Compute each picture's image vector.
    cmd: python -m stages.features
    deps: [data/acquired, data/games, data/inputs/pictures.json, data/inputs/weights.json,
           stages/features.py, guesswhat/versions.py, guesswhat/data/games, guesswhat/data/images]
    params: [features.backbone, features.weights, features.layer, features.fit, features.normalize, features.half,
             features.detector]
    outs: [data/features.safetensors, data/origins/features.json, data/timings/features.json]

  objects:
    desc: Compute the vector of each object's crop, if features.objects is true.
    cmd: python -m stages.objects
    deps: [data/acquired, data/games, data/inputs/pictures.json, data/inputs/weights.json,
           stages/objects.py, guesswhat/versions.py, guesswhat/data/games, guesswhat/data/images]
    params: [features.objects, features.backbone, features.weights, features.layer, features.normalize, features.half]
    outs: [data/objects, data/origins/objects.json, data/timings/objects.json]

  detect:
    desc: Find the objects in the validation and test pictures, if a questioner is given them.
    cmd: python -m stages.detect
    deps: [data/acquired, data/games, data/inputs/pictures.json, data/plugins/detect.json,
           stages/detect.py, guesswhat/versions.py, guesswhat/data/games, guesswhat/data/images]
    params: [features.detector]
    outs: [data/detections.json, data/origins/detect.json, data/timings/detect.json]

  oracle:
    desc: Pretrain the Oracle.
    matrix:
      seed: ${seeds}
    cmd: python -m stages.oracle ${item.seed}
    deps: [data/games, data/objects, data/plugins/oracle.json,
           stages/oracle.py, guesswhat/versions.py, guesswhat/data/games, guesswhat/models/common,
           guesswhat/models/oracle.py, guesswhat/training/best.py, guesswhat/training/pretraining/supervised.py,
           guesswhat/training/pretraining/oracle.py]
    params: [oracle]
    outs: ["data/models/${item.seed}/oracle", "data/timings/oracle-${item.seed}.json"]

  other_oracle:
    desc: Pretrain a second Oracle, which only evaluation uses.
    cmd: python -m stages.oracle
    deps: [data/games, data/objects, data/plugins/oracle.json,
           stages/oracle.py, guesswhat/versions.py, guesswhat/data/games, guesswhat/models/common,
           guesswhat/models/oracle.py, guesswhat/training/best.py, guesswhat/training/pretraining/supervised.py,
           guesswhat/training/pretraining/oracle.py]
    params: [oracle]
    outs: [data/models/other_oracle, data/timings/other_oracle.json]

  guesser:
    desc: Pretrain the Guesser.
    matrix:
      seed: ${seeds}
    cmd: python -m stages.guesser ${item.seed}
    deps: [data/games, data/objects, data/plugins/guesser.json,
           stages/guesser.py, guesswhat/versions.py, guesswhat/data/games, guesswhat/models/common,
           guesswhat/models/guesser.py, guesswhat/training/best.py, guesswhat/training/pretraining/supervised.py,
           guesswhat/training/pretraining/guesser.py]
    params: [guesser]
    outs: ["data/models/${item.seed}/guesser", "data/timings/guesser-${item.seed}.json"]

  belief:
    desc: Pretrain the Guesser that `plus` starts from.
    matrix:
      seed: ${seeds}
    cmd: python -m stages.guesser ${item.seed} --belief
    deps: [data/games, data/objects,
           stages/guesser.py, guesswhat/versions.py, guesswhat/data/games, guesswhat/models/common,
           guesswhat/models/guesser.py, guesswhat/training/best.py, guesswhat/training/pretraining/supervised.py,
           guesswhat/training/pretraining/guesser.py]
    params: [guesser]
    outs: ["data/models/${item.seed}/belief", "data/timings/belief-${item.seed}.json"]

  qgen:
    desc: Pretrain QGen.
    matrix:
      seed: ${seeds}
    cmd: python -m stages.qgen ${item.seed}
    deps: [data/games, data/features.safetensors, data/plugins/qgen.json,
           stages/qgen.py, guesswhat/versions.py, guesswhat/data/games, guesswhat/models/common,
           guesswhat/models/qgen, guesswhat/training/best.py, guesswhat/training/pretraining/supervised.py,
           guesswhat/training/pretraining/qgen.py]
    params: [qgen]
    outs: ["data/models/${item.seed}/qgen", "data/timings/qgen-${item.seed}.json"]

  rl:
    desc: Train QGen and the Guesser by self-play.
    matrix:
      method: ${methods}
      seed: ${seeds}
    cmd: python -m stages.rl ${item.method} ${item.seed}
    deps: [data/games, data/features.safetensors, data/objects, "data/models/${item.seed}",
           "data/plugins/rl-${item.method}.json",
           stages/rl.py, guesswhat/versions.py, guesswhat/data/games, guesswhat/models, guesswhat/game,
           guesswhat/tempering.py, guesswhat/training/best.py, guesswhat/training/rl]
    params: ["methods.${item.method}", game, rl]
    outs: ["data/runs/${item.method}/${item.seed}", "data/timings/rl-${item.method}-${item.seed}.json"]

  learn:
    desc: Learn a planner from the recorded games.
    matrix:
      name: ${questioners}
      seed: ${seeds}
    cmd: python -m stages.learn ${item.name} ${item.seed}
    deps: [data/games, "data/models/${item.seed}/oracle", "data/models/${item.seed}/belief",
           stages/learn.py, guesswhat/versions.py, guesswhat/data/games, guesswhat/models/common,
           guesswhat/models/guesser.py, guesswhat/models/oracle.py, guesswhat/planner, guesswhat/training/best.py,
           guesswhat/training/pretraining/supervised.py, guesswhat/training/pretraining/oracle.py]
    params: ["questioners.${item.name}.ask"]
    outs: ["data/runs/${item.name}/${item.seed}", "data/timings/learn-${item.name}-${item.seed}.json"]

  supervised:
    desc: Play the validation and test games with a seed's pretrained agent.
    matrix:
      seed: ${seeds}
    cmd: python -m stages.score supervised ${item.seed}
    deps: [data/games, data/features.safetensors, data/objects, data/models/other_oracle,
           "data/models/${item.seed}/oracle",
           "data/models/${item.seed}/guesser", "data/models/${item.seed}/qgen", data/plugins/guesser.json,
           data/plugins/qgen.json, data/plugins/oracle.json,
           stages/score.py, guesswhat/data/games, guesswhat/data/sources/layouts.py, guesswhat/data/sources/limits.py,
           guesswhat/models, guesswhat/game, guesswhat/tempering.py, guesswhat/training/best.py,
           guesswhat/training/pretraining, guesswhat/evaluation]
    params: [game, evaluate, rl.threads]
    outs: ["data/evaluation/agents/supervised/${item.seed}", "data/evaluation/played/supervised-${item.seed}.test.jsonl.gz",
           "data/timings/supervised-${item.seed}.json"]

  score:
    desc: Play the validation and test games with a run.
    matrix:
      method: ${methods}
      seed: ${seeds}
    cmd: python -m stages.score ${item.method} ${item.seed}
    deps: [data/games, data/features.safetensors, data/objects, data/models/other_oracle,
           "data/runs/${item.method}/${item.seed}",
           "data/plugins/rl-${item.method}.json",
           stages/score.py, guesswhat/data/games, guesswhat/data/sources/layouts.py, guesswhat/data/sources/limits.py,
           guesswhat/models, guesswhat/game, guesswhat/tempering.py, guesswhat/training/best.py,
           guesswhat/training/pretraining, guesswhat/evaluation]
    params: ["methods.${item.method}", game, evaluate, rl.threads]
    outs: ["data/evaluation/agents/${item.method}/${item.seed}",
           "data/evaluation/played/${item.method}-${item.seed}.test.jsonl.gz",
           "data/timings/score-${item.method}-${item.seed}.json"]

  questioner:
    desc: Play the validation and test games with an entry of `questioners`.
    matrix:
      name: ${questioners}
      seed: ${seeds}
    cmd: python -m stages.questioner ${item.name} ${item.seed}
    deps: [data/acquired, data/games, data/objects, data/detections.json, data/inputs/pictures.json,
           data/models/other_oracle, "data/models/${item.seed}/oracle", "data/models/${item.seed}/guesser",
           "data/runs/${item.name}/${item.seed}", "data/plugins/rl-${item.name}.json",
           stages/questioner.py, guesswhat/data/games, guesswhat/data/images, guesswhat/data/sources/layouts.py,
           guesswhat/data/sources/limits.py, guesswhat/models, guesswhat/game, guesswhat/tempering.py,
           guesswhat/agent/text.py, guesswhat/agent/typed.py, guesswhat/environment, guesswhat/planner/planning.py,
           guesswhat/evaluation/idle.py]
    params: ["questioners.${item.name}", game, evaluate, rl.threads]
    outs: ["data/evaluation/agents/${item.name}/${item.seed}",
           "data/evaluation/played/${item.name}-${item.seed}.test.jsonl.gz",
           "data/timings/questioner-${item.name}-${item.seed}.json"]

  evaluate:
    desc: Gather all the scores.
    cmd: python -m stages.evaluate
    deps: [data/evaluation/agents, data/evaluation/played, data/plugins/questioners.json, stages/evaluate.py]
    params: [methods, seeds, evaluate]
    outs: [data/evaluation/scores.json, data/origins/evaluate.json, data/timings/evaluate.json]

  pages:
    desc: Write Table 1, the verdicts on the paper's claims, the plots and the dialogues.
    cmd: python -m stages.pages
    deps: [data/acquired, data/games, data/models, data/runs, data/evaluation, data/timings, data/inputs/pictures.json,
           data/detections.json, data/plugins,
           stages/pages.py, guesswhat/data, guesswhat/presets, guesswhat/analysis, guesswhat/report]
    params: [seeds, methods, data, features.backbone, features.weights, features.layer, features.fit,
             features.normalize, features.half, features.objects, features.detector, oracle, guesser, qgen,
             game, rl, evaluate, report]
    # These persist, so that DVC never deletes a user's file among them; the stage deletes its own.
    # DVC caches none of the report, so `dvc push` cannot upload the photos in reports/private.
    outs:
      - reports/index.html: {cache: false, persist: true}
      - reports/summary.md: {cache: false, persist: true}
      - reports/table1.md: {cache: false, persist: true}
      - reports/table1.tex: {cache: false, persist: true}
      - reports/about.md: {cache: false, persist: true}
      - reports/claims.md: {cache: false, persist: true}
      - reports/claims.tex: {cache: false, persist: true}
      - reports/breakdown.md: {cache: false, persist: true}
      - reports/figures.tex: {cache: false, persist: true}
      - reports/language.md: {cache: false, persist: true}
      - reports/samples.md: {cache: false, persist: true}
      - reports/samples.tex: {cache: false, persist: true}
      - reports/tables: {cache: false, persist: true}
      - reports/plots: {cache: false, persist: true}
      - reports/samples: {cache: false, persist: true}
      - reports/runs.csv: {cache: false, persist: true}
      - reports/curves: {cache: false, persist: true}
      - reports/success.png: {cache: false, persist: true}
      - reports/pretraining.png: {cache: false, persist: true}
      - reports/private: {cache: false, persist: true}
      - data/origins/pages.json: {persist: true}

  report:
    desc: Write the metrics, and record what the whole report is of.
    cmd: python -m stages.report
    deps: [data/origins/pages.json, data/acquired, data/games, data/runs, data/evaluation, data/detections.json,
           data/inputs/pictures.json, data/plugins, stages/report.py, guesswhat/data/provenance]
    params: [method, seeds, methods, data, features.backbone, features.weights, features.layer, features.fit,
             features.normalize, features.half, features.objects, features.detector, oracle, guesser, qgen,
             game, rl, evaluate, report]
    metrics:
      - reports/metrics.json: {cache: false}
    outs:
      - reports/origin.json: {cache: false}

  backbone:
    desc: Keep the image network's weights for the agent.
    cmd: python -m stages.backbone
    deps: [data/inputs/weights.json, stages/backbone.py, guesswhat/data/images]
    params: [features.backbone, features.weights, features.layer]
    outs: [data/backbone]

  agent:
    desc: Export the run of `method` that is best on validation.
    cmd: python -m stages.agent
    deps: [data/games, data/features.safetensors, data/objects, data/backbone, "data/runs/${method}",
           "data/evaluation/agents/${method}", "data/plugins/rl-${method}.json",
           stages/agent.py, guesswhat/data, guesswhat/models, guesswhat/game, guesswhat/tempering.py, guesswhat/agent,
           guesswhat/planner/planning.py, guesswhat/report/cells.py, guesswhat/report/markup.py]
    params: [method, seeds, data, features.detector, game, evaluate]
    outs: [data/agent, data/origins/agent.json]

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
