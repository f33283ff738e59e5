"""The steps of one reconcile: pure functions over a workload, its binding and what is known of each member."""
