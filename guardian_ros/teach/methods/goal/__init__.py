"""Teaches the goal judge from a few demonstrations of each task, with no training."""
