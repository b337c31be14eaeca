"""Failures and other wordings, made from what was recorded."""
