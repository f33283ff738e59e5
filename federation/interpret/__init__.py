"""How the hub learns what a kind of workload means. Pure."""
