"""Run jobs, on this machine or on Slurm, and reuse the results that are still valid.

A *job* is one piece of work, such as one model for one seed. Its *key* is a hash of its settings, its inputs
and its code, and the *store* under data/ keeps every finished result under its key.

Start with make.py, which is the scheduler, and attempt.py, which runs one job. The three callers of the
scheduler are stage.py (a DVC stage), commands.py (`guesswhat run`) and cli/tune.py.
"""
