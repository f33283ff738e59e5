"""The hub controller."""
