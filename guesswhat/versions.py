"""The version of each stage's results. Raise it with any change of code that is more than rounding.

`guesswhat update` keeps the finished work whose version is the same. tests/training/test_versions.py holds
each version to its seeded results.
"""

VERSIONS = {
    "download": 1,
    "prepare": 1,
    "features": 1,
    "objects": 1,
    "detect": 1,
    "oracle": 1,
    "guesser": 1,
    "qgen": 1,
    "rl": 1,
    "learn": 1,
}
