"""Reading models' replies. Any text gives a value or a `ReplyError`."""
