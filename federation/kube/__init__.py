"""The Kubernetes runtime: client, informers, work queue and leader election."""
