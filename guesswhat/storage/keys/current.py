"""Work out a job's key from its recipe and from the project's files as they are now."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from guesswhat.config.params import Params
from guesswhat.storage.hashing import value_hash
from guesswhat.storage.keys.code import Sources
from guesswhat.storage.keys.job import Job
from guesswhat.storage.keys.origin import Origin, recorded
from guesswhat.storage.keys.recipes import Recipe, UsersFiles, plan


class Keys:
    """Each file is read once, so make a new instance to see an edit."""

    def __init__(self, project: Path, fingerprint: Callable[[UsersFiles], str] | None) -> None:
        """Without a `fingerprint` function, the user's data is not read, and is missing from the records."""
        self.sources = Sources(project)
        self._fingerprint = cache(fingerprint) if fingerprint else None

    def origin(self, job: Job, recipe: Recipe, digests: Mapping[Job, str] | None = None) -> Origin:
        """Return what the job would be made from, given the digest of each of its inputs.

        Without the digests, the record holds only what is known before any job has run.
        """
        data = {}
        if self._fingerprint:
            data = {f"your {files.what}": self._fingerprint(files) for files in recipe.users_files}
        return Origin(
            script=job.script,
            settings=recorded(recipe.settings),
            code=self.sources.our_code(job.script, recipe.pluggable),
            plugins=self.sources.users_code(recipe.pluggable),
            data=data,
            inputs={input_name(each): digests[each] for each in recipe.inputs} if digests else {},
        )

    def combined_origin(self, params: Params, jobs: Iterable[Job]) -> Origin:
        """Return one record of what these jobs and all their inputs are made from, before any has run."""
        recipes = plan(params, jobs)
        origins = {job: self.origin(job, recipe) for job, recipe in recipes.items()}
        return Origin(
            script="",
            settings={job.name: origin.settings for job, origin in origins.items()},
            code={job.name: origin.code for job, origin in origins.items()},
            plugins={file: found for origin in origins.values() for file, found in origin.plugins.items()},
            data={what: found for origin in origins.values() for what, found in origin.data.items()},
            inputs={},
        )

    def inputs_hash(self, params: Params, method: str) -> str:
        """Hash the code, the plug-ins and the user's data behind a method's runs, whatever their seed."""
        origin = self.combined_origin(params, [Job("rl", method, 0)])
        return "i" + value_hash([origin.code, origin.plugins, origin.data])[:12]


def input_name(job: Job) -> str:
    """Return an input's name in a key. It leaves out the method, whose name is only a label."""
    return job._replace(method="").name


def settings_hash(params: Params, job: Job) -> str:
    """Hash the resolved settings of a job and of all that it is made from. It needs params.yaml alone."""
    settings: dict[str, Any] = {}
    for each, recipe in plan(params, [job]).items():
        settings[input_name(each)] = recorded(recipe.settings)
    return "s" + value_hash(settings)[:12]  # the letter keeps YAML and CSV from reading it as a number
