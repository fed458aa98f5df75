"""Tell the report's own files from any that the user has put into the folders of reports/.

Before DVC runs a stage, it deletes the stage's output folders with all that they hold, a user's files too. So
dvc.yaml marks the report's outputs as `persist`, which turns that off, and stages/pages.py deletes the
report's files itself. It recognises them by the fixed names below. A list saved by the previous run would not
do, because `git checkout` or `git stash` can change the folders' contents without changing that list.
"""

import re
from pathlib import Path

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.paths import REPORT_FOLDERS
from guesswhat.storage.hashing import files_of

# A user may well have files of these names already. The report's own have this sentence in a comment.
_PAGES_WITH_COMMON_NAMES = ("methods.md", "methods.tex", "methods.bib")
WRITTEN_BY_REPORT = "The guesswhat pipeline writes this file, so edit only a copy of it."

# The files that lie directly in reports/. A user may keep others beside them.
PAGES = (
    "index.html",
    "runs.csv",
    "success.png",
    "pretraining.png",
    "about.md",
    "breakdown.md",
    "claims.md",
    "language.md",
    "samples.md",
    "summary.md",
    "table1.md",
    "claims.tex",
    "figures.tex",
    "samples.tex",
    "table1.tex",
    *_PAGES_WITH_COMMON_NAMES,
)

# The files in the subfolders of reports/ that the report writes. A user may keep no other files in those.
_CURVES = ("oracle", "guesser", "qgen", "rl")
_PLOTS = (
    "best-by-updates",
    "confusion",
    "differences",
    "entropy",
    "epochs",
    "games",
    "guesser",
    "hot-words",
    "last-by-updates",
    "noise",
    "objects",
    "oracle",
    "qgen",
    "questions",
    "reward",
    "seeds",
    "temperatures",
)
_TABLES_AS_CSV_AND_LATEX = ("beyond", "length", "losses", "noise", "oracles", "play", "repeats", "scores")
_TABLES_AS_CSV = ("breakdown", "claims", "disagreements", "language", "samples", "table1")
_TABLES_AS_LATEX = ("narrowing", "types", "variety")
_TABLES_OF_EARLIER_RELEASES = ("luck",)  # no longer written, but an upgraded project still has their files
_FILES_IN_FOLDERS = {
    *(f"curves/{name}.csv" for name in _CURVES),
    *(f"plots/{name}.png" for name in _PLOTS),
    *(f"plots/{name}.pdf" for name in _PLOTS),
    *(f"tables/{name}.csv" for name in _TABLES_AS_CSV_AND_LATEX + _TABLES_AS_CSV),
    *(f"tables/{name}.tex" for name in _TABLES_AS_CSV_AND_LATEX + _TABLES_AS_LATEX),
    *(f"tables/{name}.csv" for name in _TABLES_OF_EARLIER_RELEASES),
    *(f"tables/{name}.tex" for name in _TABLES_OF_EARLIER_RELEASES),
    "private/README.md",
    "private/index.html",
    "private/samples.md",
    "private/samples.tex",
    "private/tables/samples.csv",
    "samples/README.md",
}
# A value that a method's learner has logged gets a plot, whose name is this prefix and the value's name.
LOGGED_PREFIX = "logged-"
_LOGGED_PLOT = re.compile(rf"plots/{LOGGED_PREFIX}\w+\.(png|pdf)")
_SAMPLE = re.compile(r"(private/)?samples/(?P<game>-?\d+)\.(jpg|tex)")  # a sample game's picture or dialogues
# A file is written with this suffix after its name, and then renamed. A killed run can leave one behind.
_SCRATCH = ".tmp"


def refuse_users_files(reports: Path) -> None:
    """Raise an error that names each file of the user's that a new report would replace."""
    users_files = [file for file in _files_in_folders(reports) if not _is_report_file(file, reports)]
    for file in (reports / name for name in _PAGES_WITH_COMMON_NAMES):
        if file.exists() and not _contains(file, WRITTEN_BY_REPORT):
            users_files.append(file)
    if users_files:
        lines = [f"{file}: is not a file of the report" for file in users_files]
        advice = (
            "The pipeline writes the report anew, and would overwrite or delete these files. "
            f"Nothing was deleted. Move yours elsewhere, such as to {reports / 'mine'}, and run it again"
        )
        raise GuessWhatError("\n".join([*lines, advice]))


def delete_report(reports: Path) -> None:
    """Delete the report's own files, so that none of an earlier report is left beside the next."""
    files = [file for file in _files_in_folders(reports) if _is_report_file(file, reports)]
    files += [reports / name for name in PAGES]
    for file in files:
        file.unlink(missing_ok=True)


def _files_in_folders(reports: Path) -> list[Path]:
    """List the files in the report's folders, except hidden files and editors' backups, which may stay."""
    files: list[Path] = []
    for folder in REPORT_FOLDERS:
        files += files_of(reports / folder)
    return files


def _is_report_file(file: Path, reports: Path) -> bool:
    """Tell whether a file in one of the report's folders was written by the report."""
    name = file.relative_to(reports).as_posix().removesuffix(_SCRATCH)
    sample = _SAMPLE.fullmatch(name)
    if not sample:
        return name in _FILES_IN_FOLDERS or bool(_LOGGED_PLOT.fullmatch(name))
    # A sample's files are named by its game's id, but a user's photo may be named by a number too. So the
    # name is not enough: the file must be half written, or the .tex file of that name must have the LaTeX
    # label that the report gives it, or samples.md must show the picture. The .tex file is written before the
    # picture, so the label also identifies a picture from a run that was killed before it wrote samples.md.
    game = sample["game"]
    return (
        file.suffix == _SCRATCH
        or _contains(file.with_suffix(".tex"), f"\\label{{tab:game-{game}}}")
        or _contains(file.parents[1] / "samples.md", f"(samples/{file.name})")
    )


def _contains(file: Path, text: str) -> bool:
    return file.is_file() and text.encode() in file.read_bytes()
