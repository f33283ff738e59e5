"""The API of the Kubeflow Spark operator: sparkoperator.k8s.io/v1beta2."""
