"""Which members get a workload, and how much of it. Pure."""
