"""Figures published for the full GuessWhat?! data (Zhao & Tresp 2018)."""

EARLIER_WORK = {"Strub et al. 2017": 52.30, "Strub and de Vries 2017": 60.30}
SUCCESS = {"supervised": 48.77, "reinforce": 69.66, "single": 69.76, "parallel": 73.86, "dynamic": 74.31}
# From the logs released with the authors' code. Their perplexity is that of 20 questions, so it is left out.
ORACLE_ACCURACY, GUESSER_ACCURACY = 78.29, 64.62
