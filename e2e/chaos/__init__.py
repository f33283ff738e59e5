"""The fault suite. `python -m e2e.chaos --help` runs it at any size; e2e/test_chaos.py is its short run."""
