"""The Spark operator that runs in each member."""
