"""The fast engine: a decoder and a cached Oracle for the one game loop.

Its speed comes from doing less. The backward pass starts from a *tape* of the gates that play has already
computed. No work is done on padding, sequences that begin alike share that part, and a word's input
projection is computed once. The tape is reused, so call `backward` once before playing again.
"""
