"""The model client: settings, retries, cache and accounting, over litellm."""
