apiVersion: v2
name: federation
description: Places, splits and runs Spark and other workloads across Kubernetes clusters
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [multi-cluster, spark, karmada]
