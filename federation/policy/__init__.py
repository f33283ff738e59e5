"""Which policies apply to a workload, and what they change in it. Pure."""
