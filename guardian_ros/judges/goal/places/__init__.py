"""Judges a step that puts a part in a fixed place, from the pixels of a fixed camera."""
