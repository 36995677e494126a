"""Every command and its arguments. Nothing heavy is imported here, so that `--help` is quick."""
