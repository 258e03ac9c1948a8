"""The agents, executors and policy that come with Meadow."""
