"""Bringing members into the fleet, and taking them out of service."""
