"""Spark's settings, sizing, pods and lifecycle. Pure."""
