"""The fast engine: a faster questioner and a faster Oracle for the game loop of game/rollout.py.

It computes what the plain engine of game/engine.py does, up to rounding, and saves time by doing less:

- The LSTMs run without autograd on *tapes* (models/tape.py), which record the gates for a hand-written
  backward pass.
- No work is done on padding, and sequences that begin alike share the states of that beginning.
- A word's contribution to the gates is computed once, however often the word occurs.
- The Oracle's encoding of a question is cached.

choice.py decides whether the fast engine can be used, engine.py defines it, and decoder.py is its questioner.
"""
