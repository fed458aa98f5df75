"""Run a command in a pseudo-terminal, and work out what a user would see there."""

import os
import pty
import re
import subprocess
import termios
from contextlib import suppress

CURSOR_UP = "\x1b[A"


def run_in_terminal(command, environment, folder, size=(24, 120)):
    """Return the command's exit status and all that it wrote. `size` is the terminal's rows and columns."""
    reading_end, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, size)
    environment = environment | {"TERM": "xterm"}
    written = b""
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        with suppress(OSError):  # the terminal has closed
            while chunk := os.read(reading_end, 4096):
                written += chunk
    os.close(reading_end)
    return process.returncode, written.decode()


def screen_after(written):
    """Return the lines that stand on a terminal after this text. It knows the moves that tqdm makes."""
    lines = [""]
    row = 0
    column = 0
    for part in re.split(f"(\r|\n|{re.escape(CURSOR_UP)})", written):
        if part == "\r":
            column = 0
        elif part == "\n":
            row += 1
            if row == len(lines):
                lines.append("")
        elif part == CURSOR_UP:
            row -= 1
        else:
            lines[row] = lines[row][:column].ljust(column) + part + lines[row][column + len(part) :]
            column += len(part)
    return "\n".join(line.rstrip() for line in lines).rstrip().splitlines()
