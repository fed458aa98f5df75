"""The *results version* of each script in `stages/` whose jobs are costly to run again.

A *job* is one piece of work, such as one RL run. It runs again when its *key*, the hash of all that it is
made from, changes. As long as the user has not edited our code, the key holds the number below instead of a
hash of that code (see storage/keys/code.py). So after an upgrade, a script's jobs run again only if the new
release has raised that script's number.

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
    "qgen": 2,
    "rl": 1,
    "learn": 2,
    "dialogues": 1,
    "start": 2,
}
