"""The settings of params.yaml, their checks, and the paths of a project."""
