"""The scripts that DVC runs. They only wire the library together; dvc.yaml lists them in order.

A *job* is one piece of work, such as pretraining one model with one seed. A DVC *stage* makes a group of
jobs, such as that model with all the seeds. A script has one or both of these functions:

- `main` is the stage's command. It names the jobs to make, and `guesswhat.jobs` then runs those of them whose
  results are not stored yet.
- `work(attempt)` does one job. It reads the settings in `attempt.settings` and the inputs under
  `attempt.project`, calls the library, and writes to `attempt.output`. A job that params.yaml switches off
  gets no settings, and writes a placeholder, because DVC expects every output.

`work` does its own imports, because torch takes seconds to import, and a stage whose jobs are all finished
does not need it.
"""
