"""Watching recorded attempts, for `guardian watch`."""
