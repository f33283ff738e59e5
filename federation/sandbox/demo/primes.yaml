# A PySpark application whose 3 executors are split 2:1 over two members. Each part takes its own slice of the input.
apiVersion: v1
kind: ConfigMap
metadata:
  name: primes-program
  namespace: default
data:
  primes.py: |
    import json
    import os
    from math import isqrt

    from pyspark import SparkContext

    BLOCKS, BLOCK_SIZE = 12, 10_000

    offset, share, total = (int(os.environ[f"FEDERATION_PART_{name}"]) for name in ("OFFSET", "SHARE", "TOTAL"))
    mine = range(BLOCKS * offset // total, BLOCKS * (offset + share) // total)


    def count_primes(block):
        numbers = range(max(2, block * BLOCK_SIZE), (block + 1) * BLOCK_SIZE)
        return block, sum(all(number % factor for factor in range(2, isqrt(number) + 1)) for number in numbers)


    with SparkContext() as spark:
        counts = spark.parallelize(mine, len(mine)).map(count_primes).collect()
        print("Primes by block:", json.dumps(counts))
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: primes
  namespace: default
spec:
  resourceSelectors:
    - apiVersion: sparkoperator.k8s.io/v1beta2
      kind: SparkApplication
      name: primes
  propagateDeps: true
  placement:
    replicaScheduling:
      replicaSchedulingType: Divided
      replicaDivisionPreference: Weighted
      weightPreference:
        staticWeightList:
          - targetCluster:
              clusterNames: [member1]
            weight: 2
          - targetCluster:
              clusterNames: [member2]
            weight: 1
---
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: primes
  namespace: default
  annotations:
    kube-federation.dev/split: shards
spec:
  type: Python
  mode: cluster
  image: spark:4.0.0-python3
  sparkVersion: 4.0.0
  mainApplicationFile: local:///opt/program/primes.py
  sparkConf:
    spark.ui.enabled: "false"
  volumes:
    - name: program
      configMap:
        name: primes-program
  driver:
    cores: 1
    memory: 512m
    serviceAccount: spark
    volumeMounts:
      - name: program
        mountPath: /opt/program
  executor:
    instances: 3
    cores: 1
    memory: 512m
