"""Whether a judge looks at the frames, and whether an execution log can sway it."""
