"""Judges that change what another judge is asked, or what it answers."""
