"""The command line: its commands, and answers printed with no screen."""
