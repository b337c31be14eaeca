"""Signals: reading their messages, buffering them, and checking that they can be trusted."""
