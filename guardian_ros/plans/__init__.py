"""Reading plans, checking them by exact rules, and running them."""
