"""`python -m guesswhat` is the `guesswhat` command, with the library of the working folder."""

from guesswhat.cli import main

if __name__ == "__main__":
    main(prog_name="guesswhat")
