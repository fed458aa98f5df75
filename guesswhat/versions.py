"""The version of each script's results. Raise it with any change of code that is more than rounding.

In a job's key, code as we shipped it counts as this version. tests/training/test_versions.py holds each
version to its seeded results.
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
