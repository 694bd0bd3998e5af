"""The `galley` command and its subcommands."""
