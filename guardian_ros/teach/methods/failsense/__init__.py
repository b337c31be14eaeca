"""The method `failsense`."""
