"""Your own schedules, losses and models. params.yaml names them as `plugins.MODULE:NAME`."""
