"""Jobs: what each is made from, its key, and `make`, which reuses or runs them here or on Slurm.

Read job.py, recipes.py, keys.py and make.py, in that order.
"""
