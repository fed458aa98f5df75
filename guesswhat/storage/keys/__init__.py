"""Keys decide whether a stored result still belongs to the present settings, code and data.

A *job* is one piece of work, such as training one model with one seed. Its *key* is a hash of everything that
its result is made from. A job runs only if no result with its key is stored, and whatever loads a result
first compares the result's key with the key that the job would have now. Nothing in this package runs a job;
`guesswhat.jobs` does that.

Read the files in this order:

    job.py         the kinds of job, their names, and where their results lie
    recipes.py     the settings and the inputs of each job
    origin.py      the record of what a result was made from, and its hash, which is the key
    current.py     how that record is filled in from the project as it is now
    code.py        which source files count as a job's code
    syntax.py      how one source file is hashed, so that comments make no difference
    workspace.py   how results move between the store and the workspace, and are checked on loading
    reports.py     the same check for a whole report

These words have one meaning each:

    recipe        a job's settings, and the jobs whose results it reads
    origin        the record of all that a result was made from
    key           the hash of an origin
    digest        the hash of a result's own files
    fingerprint   a hash of files that DVC does not track, such as the user's data
    store         data/store, which keeps every finished result under its key
    workspace     the paths at which users and DVC see the present results, such as data/runs/dynamic/0
"""
