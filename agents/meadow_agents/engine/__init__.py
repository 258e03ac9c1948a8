"""The loop that runs agents and executors. It knows no particular one."""
