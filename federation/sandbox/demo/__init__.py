"""The demo: two PySpark applications, as manifests that also suit a real fleet, and the story of their runs."""
