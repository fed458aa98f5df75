"""One short script for each kind of job, and for each stage that has no jobs.

A script's `main` names the jobs to make. Its `work` does one job: it reads the settings and the inputs that
it is handed, calls the library, and writes the output. `work` does its own imports, because torch takes
seconds to import, and a stage whose jobs are finished needs none of it.
"""
