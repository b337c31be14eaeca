"""Published methods that nothing chooses by default. The node imports one only if it is set to."""
