"""A local fleet of real control planes, and the demo."""
