"""The measurements behind the figures on speed in docs/development.md.

    table.py         `make benchmark`: the next four, as one table
    selfplay.py      an RL step, against the plain PyTorch of reference.py
    pretraining.py   a step of QGen's pretraining, against the same
    features.py      the image features, against their network alone
    scaling.py       `prepare`, on as many games as the real set has
    environment.py   the Gymnasium environment
    launching.py     the pipeline's bookkeeping
    manual.py        each command and Python call of the manual, on a small and a large project
    gpu.py           `make benchmark-gpu`, which also compares the learning curves of curves.py

workload.py makes the models and games that are timed, and timing.py times them.
"""
