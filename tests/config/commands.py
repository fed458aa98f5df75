"""Run the commands that read and write the params.yaml of the working folder."""

from click.testing import CliRunner

from guesswhat.cli import main as guesswhat
from stages.check import main as check


def preset(*arguments):
    """Run `guesswhat preset`, and return what it prints."""
    result = CliRunner().invoke(guesswhat, ["preset", *arguments])
    assert result.exit_code == 0, result.output
    return result.output


def refusal():
    """Run the stage `check`, which must fail without a traceback, and return what it prints."""
    result = CliRunner().invoke(check)
    assert (result.exit_code, type(result.exception)) == (1, SystemExit)
    return result.output
