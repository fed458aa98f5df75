"""The types of `guesswhat.load_results` and `guesswhat.score`. None of them needs torch."""

from guesswhat.environment.views import GuesserView, QuestionerView
from guesswhat.notebook.results import ProjectResults, Score

__all__ = ["GuesserView", "ProjectResults", "QuestionerView", "Score"]
