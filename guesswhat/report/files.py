"""Tell the report's own files from any that the user has put into its folders.

DVC would delete a whole folder before its stage runs, whatever it holds. So dvc.yaml marks the report's
outputs as `persist`, and the stage deletes its own files. It knows them by their names, because a stored list
would no longer fit the folders after a `git checkout` or `git stash`.
"""

import re
from pathlib import Path

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.paths import REPORT_FOLDERS
from guesswhat.storage.hashing import files_of

PAGES = (
    *("index.html", "runs.csv", "success.png", "pretraining.png"),
    *("about.md", "breakdown.md", "claims.md", "language.md", "samples.md", "summary.md", "table1.md"),
    *("claims.tex", "figures.tex", "samples.tex", "table1.tex"),
)
_MODELS = "oracle", "guesser", "qgen"
_PLOTS = (
    *("confusion", "differences", "entropy", "epochs", "games", "hot-words", "noise", "objects"),
    *("questions", "reward", "seeds", "temperatures", *_MODELS),
)
_CHECKS = "beyond", "luck", "noise", "oracles", "play", "repeats"  # these tables are written in both formats
_NAMES = {
    *(f"curves/{name}.csv" for name in (*_MODELS, "rl")),
    *(f"plots/{name}.{suffix}" for name in _PLOTS for suffix in ("png", "pdf")),
    *(f"tables/{name}.csv" for name in (*_CHECKS, "breakdown", "claims", "language", "samples", "table1")),
    *(f"tables/{name}.tex" for name in (*_CHECKS, "narrowing", "types", "variety")),
    *(f"private/{name}" for name in ("README.md", "index.html", "samples.md", "samples.tex")),
    "private/tables/samples.csv",
    "samples/README.md",
}
_SAMPLE = re.compile(r"(private/)?samples/(?P<game>-?\d+)\.(jpg|tex)")
_SCRATCH = ".tmp"  # a kill can leave a file of the report half written, with this after its name


def refuse_users_files(reports: Path) -> None:
    """Raise an error that names each file in the report's folders which the report did not write."""
    users_files = [file for file in _files_in_folders(reports) if not _is_report_file(file, reports)]
    if users_files:
        lines = [f"{file}: is not a file of the report" for file in users_files]
        advice = (
            "The pipeline writes these folders anew, so they cannot hold your own files. "
            f"Nothing was deleted. Move yours elsewhere, such as to {reports / 'mine'}, and run it again"
        )
        raise GuessWhatError("\n".join([*lines, advice]))


def delete_report(reports: Path) -> None:
    """Delete the report's own files, so that none of an earlier report is left beside the next."""
    own_files = [file for file in _files_in_folders(reports) if _is_report_file(file, reports)]
    for file in (*own_files, *(reports / name for name in PAGES)):
        file.unlink(missing_ok=True)


def _files_in_folders(reports: Path) -> list[Path]:
    """Hidden files and editors' backups are left out, so they are neither refused nor deleted."""
    return [file for folder in REPORT_FOLDERS for file in files_of(reports / folder)]


def _is_report_file(file: Path, reports: Path) -> bool:
    name = file.relative_to(reports).as_posix().removesuffix(_SCRATCH)
    sample = _SAMPLE.fullmatch(name)
    if not sample:
        return name in _NAMES
    # A photo of the user's may be named by a number too. So a sample counts as the report's only if its LaTeX
    # table, which is written before the picture, has the report's label, or if samples.md shows the picture.
    game = sample["game"]
    return (
        file.suffix == _SCRATCH
        or _holds(file.with_suffix(".tex"), f"\\label{{tab:game-{game}}}")
        or _holds(file.parents[1] / "samples.md", f"(samples/{file.name})")
    )


def _holds(file: Path, text: str) -> bool:
    return file.is_file() and text.encode() in file.read_bytes()
