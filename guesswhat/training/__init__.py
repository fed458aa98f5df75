"""Supervised pretraining, and reinforcement learning (RL).

Three models play the game: QGen asks the questions, the Oracle answers them, and the Guesser picks an object.
All three are first pretrained on the dataset's recorded games. RL then improves QGen and the Guesser by
self-play.

RL, in the order in which to read it:

    trainer.py          `Trainer`: the loop over epochs, with validation and checkpoints
    policy_gradient.py  `Learner`: one update, from rollout to optimiser step
    advantages.py       the baselines that are subtracted from the returns
    losses.py           QGen's loss, with its optional terms
    runaway.py          the warning for a run whose entropy keeps rising
    collapse.py         the warning for a run whose entropy and success both fall
    likely_cause.py     what those two warnings give as the cause
    cuda_graph.py       replays the update on a GPU; it changes only the speed

Pretraining:

    supervised.py       the training loop that all three models share, with early stopping
    pretrain_*.py       the examples that the Oracle, the Guesser and QGen each learn from
    planner.py          trains the planner, a questioner that needs no RL

Both RL and pretraining use best.py to keep the weights of their best epoch.

Where a new baseline goes depends on which kind you mean:

- **An advantage estimator** (the b in r - b) is a function in advantages.py, whose docstring has the steps.
- **Another method to compare with** is an entry under `methods` in params.yaml, and gets a row in the
  report's main table. Many methods need only existing settings, as in
  `{schedule: single, tau: 1.0, entropy_bonus: 0.01}`. An entry can also name your own temperature schedule,
  loss or reward in plugins/, with no change to the library. See docs/extending.md.
- **Another update rule** is a subclass of `Learner` in plugins/, which an entry names as its `learner`.
  ppo.py is an example.
"""
