"""The *results version* of each script in `stages/` whose jobs are costly to run again.

A job runs again when its key, the hash of all that it is made from, changes. In that key, unedited code is
represented by the number below and not by its text (see storage/keys/code.py). So a new release makes users
run a script's jobs again only if it raises that script's number.

Raise the number with any change of code that alters the script's results by more than rounding.
tests/training/test_versions.py fails if the seeded results change while the version stays the same.
"""

VERSIONS = {
    "download": 2,
    "prepare": 2,
    "backbone": 1,
    "detector": 2,
    "features": 2,
    "objects": 2,
    "detect": 2,
    "oracle": 1,
    "guesser": 1,
    "qgen": 1,
    "rl": 1,
    "learn": 1,
}
