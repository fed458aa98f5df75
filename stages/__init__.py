"""The scripts that DVC runs. They only wire the library together; dvc.yaml lists them in order.

A *job* is one piece of work, such as pretraining one model with one seed. A DVC *stage* is a group of jobs,
such as that model with all the seeds. A job's result is kept in the *store*, data/store, under its *key*, a
hash of the job's settings, code and inputs. A job whose key is in the store does not run again.

A script has one or both of these functions:

- `main` is the stage's command. It only says which jobs are wanted, usually by calling `run_stage`.
- `work(attempt)` does one job. It reads the inputs, calls the library, and writes the result.

`work` is never passed to anything. A job may run in another process or on another machine, so it knows its
script by name (`Job.script`). guesswhat/jobs/attempt.py imports `stages.<name>` there, and calls its `work`:

    dvc repro -> main -> run_stage -> make -> for each job without a stored result: work(attempt)

`work` does its own imports, because torch takes seconds to import, and a stage whose jobs are all finished
does not need it. A script without `main` does a job that belongs to another script's stage.

An `Attempt` is one execution of a job. It gives `work`:

    attempt.settings   the parts of params.yaml that this job may read; see guesswhat/storage/keys/recipes.py
    attempt.project    a temporary folder, laid out like a project, that holds only this job's inputs
    attempt.output     the file or folder to write. It enters the store when `work` has succeeded
    attempt.plugins    the user's own classes and functions, named in params.yaml, that the job may import

The settings are empty if params.yaml has no use for the job. Such a job is *switched off*, and writes only a
placeholder, because DVC expects every output that dvc.yaml lists.

The constants in `paths` are relative to a project, so `attempt.project / paths.GAMES` is the job's input of
prepared games. The user's own pictures, games and weights are never linked into `attempt.project`. They are
read where they are, in the user's real project folder, which `paths.path_in_users_project()` returns.
"""
