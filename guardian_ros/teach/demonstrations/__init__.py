"""Teaching from a few demonstrations of each task, with cross-validation for a test."""
