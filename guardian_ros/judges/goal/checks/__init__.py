"""The questions that the goal judge asks of an attempt. Each gives a score, where high is bad."""
