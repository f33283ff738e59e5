"""The fleet as people read it. The commands and the dashboard both show these records."""
