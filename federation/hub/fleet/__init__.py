"""The hub's side of each member: its connection, its copies, and its Cluster."""
