# Three executors are split 2:1, and each member gets a driver of its own.
# This program only samples, so its parts need no slice of an input. docs/placement.md shows how to take one.
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: spark-split
spec:
  resourceSelectors:
    - apiVersion: sparkoperator.k8s.io/v1beta2
      kind: SparkApplication
      name: spark-split
  placement:
    replicaScheduling:
      replicaSchedulingType: Divided
      replicaDivisionPreference: Weighted
      weightPreference:
        staticWeightList:
          - targetCluster: {clusterNames: [member1]}
            weight: 2
          - targetCluster: {clusterNames: [member2]}
            weight: 1
---
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: spark-split
  annotations:
    kube-federation.dev/split: shards
spec:
  type: Python
  mode: cluster
  image: spark:4.0.0-python3
  sparkVersion: 4.0.0
  mainApplicationFile: local:///opt/spark/examples/src/main/python/pi.py
  driver: {cores: 1, memory: 512m, serviceAccount: spark}
  executor: {instances: 3, cores: 1, memory: 512m}
