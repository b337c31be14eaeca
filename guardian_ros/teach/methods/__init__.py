"""The ways of teaching a judge."""
