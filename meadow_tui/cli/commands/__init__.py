"""The command line: its options, subcommands, completion, and the last stop for errors."""
