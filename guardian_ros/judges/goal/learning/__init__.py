"""Learning a task from its good and bad examples."""
