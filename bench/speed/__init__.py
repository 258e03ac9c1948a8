"""Time, memory and prompt size, each beside a baseline from the same run."""
