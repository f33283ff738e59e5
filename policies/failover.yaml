# An application that fails in member1 is run again in member2. So is one whose member stays down.
# Without `failover`, a batch run is never repeated.
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: failover
spec:
  resourceSelectors:
    - apiVersion: sparkoperator.k8s.io/v1beta2
      kind: SparkApplication
      name: failover
  failover:
    application:
      decisionConditions:
        tolerationSeconds: 0
    cluster: {}
  placement:
    clusterAffinities:
      - affinityName: primary
        clusterNames: [member1]
      - affinityName: backup
        clusterNames: [member2]
---
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: failover
spec:
  type: Python
  mode: cluster
  image: spark:4.0.0-python3
  sparkVersion: 4.0.0
  mainApplicationFile: local:///opt/spark/examples/src/main/python/pi.py
  driver: {cores: 1, memory: 512m, serviceAccount: spark}
  executor: {instances: 1, cores: 1, memory: 512m}
