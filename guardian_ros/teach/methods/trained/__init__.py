"""What the methods share that learn all instructions together: a split, and thresholds."""
