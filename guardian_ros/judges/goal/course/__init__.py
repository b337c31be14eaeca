"""How the demonstrations of a task ran, and following an attempt along them."""
