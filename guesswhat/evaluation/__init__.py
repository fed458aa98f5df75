"""Score players on held-out games, and judge what the scores show.

scoring.py        the one scorer, which plays the recorded games and measures a row of Table 1
teams.py          the two kinds of players that it can score: QGen, and a function that asks in text
pretrained.py     the pretrained models' loss and accuracy on the recorded dialogues
idle.py, new_objects.py, language.py    further measures of the played games
intervals.py, comparisons.py, claims.py    confidence intervals, comparisons over seeds, and verdicts
controls.py, tuning.py    what makes a comparison fair
decoder_study.py  a separate study of QGen's decoders
"""
