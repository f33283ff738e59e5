"""The web view of the fleet."""
