# A PySpark application that runs whole, in the production member.
apiVersion: v1
kind: ConfigMap
metadata:
  name: pi-program
  namespace: default
data:
  pi.py: |
    from random import random

    from pyspark import SparkContext

    BATCHES, DARTS = 4, 250_000


    def hits(_batch):
        return sum(random() ** 2 + random() ** 2 <= 1 for _ in range(DARTS))


    with SparkContext() as spark:
        inside = spark.range(BATCHES, numSlices=BATCHES).map(hits).sum()
        print(f"Pi is roughly {4 * inside / (BATCHES * DARTS):.4f}")
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: pi
  namespace: default
spec:
  resourceSelectors:
    - apiVersion: sparkoperator.k8s.io/v1beta2
      kind: SparkApplication
      name: pi
  propagateDeps: true
  placement:
    clusterAffinity:
      labelSelector:
        matchLabels:
          environment: production
    spreadConstraints:
      - spreadByField: cluster
        minGroups: 1
        maxGroups: 1
---
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: pi
  namespace: default
spec:
  type: Python
  mode: cluster
  image: spark:4.0.0-python3
  sparkVersion: 4.0.0
  mainApplicationFile: local:///opt/program/pi.py
  sparkConf:
    spark.ui.enabled: "false"
  volumes:
    - name: program
      configMap:
        name: pi-program
  driver:
    cores: 1
    memory: 512m
    serviceAccount: spark
    volumeMounts:
      - name: program
        mountPath: /opt/program
  executor:
    instances: 1
    cores: 1
    memory: 512m
