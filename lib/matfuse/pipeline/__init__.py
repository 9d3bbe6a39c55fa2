"""The pipeline project: the params schema, presets and the project template."""
