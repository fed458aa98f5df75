"""Score players on held-out games, and judge what the scores show.

scoring.py           the scorer, which has players play the dataset's games, and measures their success
teams.py             the two kinds of questioner that can be scored: QGen, and a function that asks in text
pretrained.py        the pretrained models' loss and accuracy on the dataset's dialogues
possible_objects.py  which objects fit a dialogue's answers, and so why a game was lost
new_objects.py       makes games with new targets on the training pictures
language.py          the length, diversity and types of the questions, with the word lists of keywords.py
intervals.py         confidence intervals, and a power calculation
comparisons.py       paired comparisons of methods over seeds, and their verdicts
claims.py            the claims that the report judges, each of which rests on some comparisons
controls.py          finds the methods that are controls for others, or reruns of REINFORCE
tuning.py            the grid of hyperparameters that `guesswhat tune` tries for each method
decoder_study.py     a separate study of the direction in which QGen writes a question
"""
