"""Checking policies and workloads before they are applied, and predicting what the hub will do with them."""
