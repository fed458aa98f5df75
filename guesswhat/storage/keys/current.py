"""Work out the key that a job has now, from its recipe and from the project's present files.

A *job* is one piece of work, such as one RL run. Its *recipe* (recipes.py) holds its settings and names the
jobs whose results it reads. `KeyCalculator` adds the hashes of the code, of the user's files and of those
results. That gives the job's *origin* (origin.py), whose hash is its *key*. The code that runs jobs skips a
job whose key has a stored result. The code that loads a result refuses one that was saved with another key.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from guesswhat.config.params import Params
from guesswhat.storage.hashing import value_hash
from guesswhat.storage.keys.code import Sources
from guesswhat.storage.keys.job import Job
from guesswhat.storage.keys.origin import Origin, hashable_settings
from guesswhat.storage.keys.recipes import Recipe, UsersFiles, plan

_SHORT_HASH_LENGTH = 12  # of the hashes that `guesswhat tune` writes into params.yaml


class KeyCalculator:
    """Computes the origins of one project's jobs. It reads each source file once, so it sees no later edit.

    `fingerprint` is a function that hashes the user's games, pictures or weights. If it is None, those files
    are not read, and the origins' `data` is empty.
    """

    def __init__(self, project: Path, fingerprint: Callable[[UsersFiles], str] | None) -> None:
        self.sources = Sources(project)
        self._fingerprint = cache(fingerprint) if fingerprint else None

    def origin(self, job: Job, recipe: Recipe, digests: Mapping[Job, str] | None = None) -> Origin:
        """Return what the job would be made from. `digests` holds the hash of each input's result.

        Without `digests`, the origin's `inputs` stay empty, so this can be called before any job has run.
        """
        data = {}  # with names such as "your pictures", which error messages print
        if self._fingerprint:
            data = {f"your {files.what}": self._fingerprint(files) for files in recipe.users_files}
        inputs = {}
        if digests:
            inputs = {input_name(input_job): digests[input_job] for input_job in recipe.inputs}
        settings = hashable_settings(recipe.settings)
        # An entry's `description` is for the report, unless a plug-in takes it as an argument.
        for section in recipe.pluggable:
            description = getattr(section, "description", None)
            if description and self.sources.plugins_mention(section, "description"):
                settings["description"] = description
        return Origin(
            script=job.script,
            settings=settings,
            code=self.sources.our_code(job.script, recipe.pluggable),
            plugins=self.sources.users_code(recipe.pluggable),
            data=data,
            inputs=inputs,
        )

    def combined_origin(self, params: Params, jobs: Iterable[Job]) -> Origin:
        """Return one origin that covers these jobs and all the jobs that they depend on.

        It belongs to no stored result, and only serves to notice changes. No job has to have run.
        """
        settings = {}
        code = {}
        plugins = {}
        data = {}
        for job, recipe in plan(params, jobs).items():
            origin = self.origin(job, recipe)
            settings[job.name] = origin.settings
            code[job.name] = origin.code
            plugins.update(origin.plugins)
            data.update(origin.data)
        return Origin(script="", settings=settings, code=code, plugins=plugins, data=data, inputs={})

    def inputs_hash(self, params: Params, method: str) -> str:
        """Hash the code, the plug-ins and the user's data behind a method's runs, whatever their seed.

        `guesswhat tune` writes this hash and `settings_hash` into params.yaml, beside the learning rate that
        it chose. If either hash differs later, that learning rate was tuned under other conditions.
        """
        origin = self.combined_origin(params, [Job("rl", method, seed=0)])
        return _short_hash([origin.code, origin.plugins, origin.data], letter="i")


def settings_hash(params: Params, job: Job) -> str:
    """Hash the settings of a job and of all the jobs that it needs. This reads no file."""
    settings = {}
    for planned_job, recipe in plan(params, [job]).items():
        settings[input_name(planned_job)] = hashable_settings(recipe.settings)
    return _short_hash(settings, letter="s")


def input_name(job: Job) -> str:
    """Return the name under which a job appears in another job's key, such as `rl@0`.

    It leaves out the method's name, so that renaming a method changes no key and retrains nothing.
    """
    return job._replace(method="").name


def _short_hash(value: Any, letter: str) -> str:
    """Hash a JSON value. The letter in front keeps YAML and CSV readers from taking it for a number."""
    return letter + value_hash(value)[:_SHORT_HASH_LENGTH]
