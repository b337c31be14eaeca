"""Following an attempt while it runs: how far along it is, and whether it has gone wrong."""
