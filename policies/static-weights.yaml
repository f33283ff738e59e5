# Six replicas, divided 2:1.
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: static-weights
spec:
  resourceSelectors:
    - apiVersion: apps/v1
      kind: Deployment
      name: static-weights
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
apiVersion: apps/v1
kind: Deployment
metadata:
  name: static-weights
spec:
  replicas: 6
  selector:
    matchLabels: {app: static-weights}
  template:
    metadata:
      labels: {app: static-weights}
    spec:
      containers:
        - name: web
          image: nginx:1.27
          resources:
            requests: {cpu: 100m}
