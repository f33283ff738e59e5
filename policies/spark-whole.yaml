# Divided, with no split annotation: the application runs whole, in the one member with the most room for it.
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: spark-whole
spec:
  resourceSelectors:
    - apiVersion: sparkoperator.k8s.io/v1beta2
      kind: SparkApplication
      name: spark-whole
  placement:
    replicaScheduling:
      replicaSchedulingType: Divided
      replicaDivisionPreference: Weighted
      weightPreference:
        dynamicWeight: AvailableReplicas
---
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: spark-whole
spec:
  type: Python
  mode: cluster
  image: spark:4.0.0-python3
  sparkVersion: 4.0.0
  mainApplicationFile: local:///opt/spark/examples/src/main/python/pi.py
  driver: {cores: 1, memory: 512m, serviceAccount: spark}
  executor: {instances: 2, cores: 1, memory: 512m}
