"""Learning from signals, alone or beside a judge that has cameras."""
