"""The networks of the three players: QGen asks, the Oracle answers, and the Guesser picks an object.

Start reading at seq2seq.py, oracle.py and guesser.py, which hold the paper's models. tape.py, tape_reader.py
and kernels.py only make their LSTMs faster.
"""
