"""The method `head`."""
