"""Karmada's Lua scripts, run in a process that can be killed."""
