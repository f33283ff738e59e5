"""A multi-cluster Kubernetes controller."""
