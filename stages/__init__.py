"""One short script a stage: read params, call the library, write outputs.

A long stage has a function `work`, which `guesswhat run` calls in its jobs. That does the imports, because
torch takes seconds, and adopting finished work needs none of it.
"""
