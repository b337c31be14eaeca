"""A kitting job: parts go into the slots of a tray, where they seat, tilt and knock each other."""
