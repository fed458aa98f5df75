"""How results are written to disk, found again, and known to be up to date.

formats.py       the header that names each file's format, and atomic writes
tensorfile.py    safetensors files with such a header
checkpoints.py   the progress of unfinished work
curve.py         learning curves
results.py       scores and played games
timing.py        how long a job took
layout.py        where earlier releases put their results
hashing.py       hashes of files, folders and settings
locks.py         locks between processes
store.py         data/store, which keeps every finished result under its key
keys/            how a result's *key* is computed: a hash of the settings, code and inputs that made it
"""
