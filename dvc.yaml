# A stage is a row of Table 1, or one kind of model. Its seeds are jobs inside it, and each job has a key that decides
# whether it runs; docs/pipeline.md explains the keys. The dependencies here are wide on purpose, so that DVC never
# skips a stage by mistake. A stage that reruns without need finds its jobs' results in data/store, in about a second.
vars:
  - questioners: {}  # params.yaml adds its own to these

stages:
  check:
    desc: Refuse a bad params.yaml before anything trains.
    cmd: python -m stages.check
    deps: [plugins, stages/watch, stages/check.py]
    params:
      - params.yaml:
    # checked.txt is not cached, so that this runs in every new copy of the project.
    outs: [data/checked.txt: {cache: false, persist: true}]

  inputs:
    desc: Fingerprint, for each stage, what this file cannot list, such as the user's data and plug-ins.
    cmd: python -m stages.inputs
    deps: [data/checked.txt, params.yaml, plugins, stages, guesswhat]
    # A stage with an output that persists is never taken from DVC's run cache. This one must really run,
    # because it also takes the workspace's results into the store before DVC deletes any of them.
    outs: [data/inputs: {persist: true}]

  download:
    desc: Generate, download or find the raw files.
    cmd: python -m stages.download
    deps: [data/inputs/download.json, stages, guesswhat]
    params: [data, download]
    outs: [data/acquired, data/origins/download.json, data/timings/download.json]

  prepare:
    desc: Write the games as Parquet, and build the vocabulary.
    cmd: python -m stages.prepare
    deps: [data/acquired, data/inputs/prepare.json, stages, guesswhat]
    params: [data]
    outs: [data/games, data/origins/prepare.json, data/timings/prepare.json]

  backbone:
    desc: Fetch the pretrained image network and the detector, once for all that use them.
    cmd: python -m stages.backbone
    deps: [data/inputs/backbone.json, stages, guesswhat]
    params: [features]
    outs: [data/backbone, data/origins/backbone.json, data/timings/backbone.json,
           data/detector, data/origins/detector.json, data/timings/detector.json]

  features:
    desc: Compute the image features, and those of the objects' crops if features.objects is true.
    cmd: python -m stages.features
    deps: [data/acquired, data/games, data/backbone, data/detector,
           data/inputs/features.json, stages, guesswhat]
    params: [features]
    outs: [data/features.safetensors, data/origins/features.json, data/timings/features.json,
           data/objects, data/origins/objects.json, data/timings/objects.json]

  detect:
    desc: Find the objects in the validation and test pictures, if a questioner is given them.
    cmd: python -m stages.detect
    deps: [data/acquired, data/games, data/detector, data/inputs/detect.json, stages, guesswhat]
    params: [features]
    outs: [data/detections.json, data/origins/detect.json, data/timings/detect.json]

  oracle:
    desc: Pretrain each seed's Oracle, and a second Oracle that only the scoring uses.
    cmd: python -m stages.oracle
    deps: [data/games, data/objects, data/inputs/oracle.json, stages, guesswhat]
    params: [seeds, oracle]
    outs: [data/pretrained/oracle, data/timings/oracle, data/pretrained/other_oracle, data/timings/other_oracle.json]

  guesser:
    desc: Pretrain each seed's Guesser, and the one with a belief that `plus` and the planner start from.
    cmd: python -m stages.guesser
    deps: [data/games, data/objects, data/inputs/guesser.json, stages, guesswhat]
    params: [seeds, guesser]
    outs: [data/pretrained/guesser, data/timings/guesser, data/pretrained/belief, data/timings/belief]

  qgen:
    desc: Pretrain each seed's QGen.
    cmd: python -m stages.qgen
    deps: [data/games, data/features.safetensors, data/inputs/qgen.json, stages, guesswhat]
    params: [seeds, qgen]
    outs: [data/pretrained/qgen, data/timings/qgen]

  models:
    desc: Gather each seed's pretrained models in one folder.
    cmd: python -m stages.models
    deps: [data/pretrained, stages, guesswhat]
    params: [seeds]
    outs: [data/models]

  supervised:
    desc: Play the validation and test games with each seed's pretrained agent.
    cmd: python -m stages.score supervised
    deps: [data/games, data/features.safetensors, data/objects, data/models,
           data/inputs/supervised.json, stages, guesswhat]
    params: [seeds, game, evaluate]
    outs: [data/evaluation/agents/supervised, data/timings/supervised]

  rl:
    desc: Fine-tune QGen if the method has start_from, train it and the Guesser by self-play, and score those runs.
    matrix:
      method: ${methods}
    cmd: python -m stages.rl ${item.method}
    deps: [data/acquired, data/games, data/detector, data/features.safetensors, data/objects, data/models,
           "data/inputs/rl@${item.method}.json", stages, guesswhat]
    params: [seeds, "methods.${item.method}", game, rl, evaluate]
    outs: ["data/runs/${item.method}", "data/timings/rl/${item.method}",
           "data/evaluation/agents/${item.method}", "data/timings/score/${item.method}"]

  questioner:
    desc: Score an entry of `questioners` with each seed. A planner is learned first.
    matrix:
      name: ${questioners}
    cmd: python -m stages.questioner ${item.name}
    deps: [data/acquired, data/games, data/objects, data/detections.json, data/models,
           "data/inputs/questioner@${item.name}.json", stages, guesswhat]
    params: [seeds, "questioners.${item.name}", game, evaluate]
    outs: ["data/runs/${item.name}", "data/timings/learn/${item.name}",
           "data/evaluation/agents/${item.name}", "data/timings/questioner/${item.name}"]

  evaluate:
    desc: Gather all the scores and the played games.
    cmd: python -m stages.evaluate
    deps: [data/evaluation/agents, data/inputs/evaluate.json, stages, guesswhat]
    params: [seeds, methods, evaluate]
    outs: [data/evaluation/scores.json, data/evaluation/played]

  pages:
    desc: Write Table 1, the verdicts on the paper's claims, the plots and the dialogues.
    cmd: python -m stages.pages
    deps: [data/acquired, data/games, data/detections.json, data/models, data/runs, data/evaluation,
           data/inputs/evaluate.json, stages, guesswhat]
    params: [seeds, methods, data, features, oracle, guesser, qgen, game, rl, evaluate, report]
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
      - reports/methods.md: {cache: false, persist: true}
      - reports/methods.tex: {cache: false, persist: true}
      - reports/methods.bib: {cache: false, persist: true}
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
      - reports/origin.json: {cache: false, persist: true}

  agent:
    desc: Export the run of `method` that is best on validation.
    cmd: python -m stages.agent
    deps: [data/games, data/features.safetensors, data/backbone, data/detector,
           "data/runs/${method}", "data/evaluation/agents/${method}", data/inputs/agent.json, stages, guesswhat]
    params: [method, seeds]
    outs: [data/agent, data/origins/agent.json, data/timings/agent.json]

  report:
    desc: Write the metrics, and show Table 1. This stage comes last.
    cmd: python -m stages.report
    deps: [reports/origin.json, reports/tables/table1.csv, data/evaluation/scores.json, data/agent,
           stages, guesswhat]
    params: [method, data, game]
    metrics:
      - reports/metrics.json: {cache: false, persist: true}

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
