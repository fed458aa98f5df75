"""`python -m guesswhat` runs the `guesswhat` command.

Python looks in the working folder first, so a project that has its own copy of the library uses that copy.
"""

from guesswhat.cli import main

if __name__ == "__main__":
    main(prog_name="guesswhat")
