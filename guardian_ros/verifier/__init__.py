"""Follows each attempt from its start to its verdict. Only `threads` has a thread or a clock."""
