"""A faster pass of `nn.LSTM` over words, with a hand-written gradient. Pretraining uses it too."""
