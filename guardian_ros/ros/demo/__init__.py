"""The simulated cell, the node and an executor, run together."""
