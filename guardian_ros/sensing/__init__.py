"""From a sensor's messages to frames that are fit to judge."""
