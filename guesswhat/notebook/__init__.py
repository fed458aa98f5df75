"""The types of `guesswhat.load_results` and `guesswhat.score`. None of them needs torch."""

from guesswhat.notebook.results import ProjectResults
from guesswhat.notebook.views import GuesserView, QuestionerView, Score

__all__ = ["GuesserView", "ProjectResults", "QuestionerView", "Score"]
