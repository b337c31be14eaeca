"""From a camera's frames to the patches that are judged."""
