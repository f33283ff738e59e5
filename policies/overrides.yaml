# Both members run the workload, and member2 pulls its image from a mirror.
apiVersion: policy.karmada.io/v1alpha1
kind: OverridePolicy
metadata:
  name: overrides
spec:
  resourceSelectors:
    - apiVersion: apps/v1
      kind: Deployment
      name: overrides
  overrideRules:
    - targetCluster:
        clusterNames: [member2]
      overriders:
        imageOverrider:
          - {component: Registry, operator: replace, value: mirror.example.com}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: overrides
spec:
  resourceSelectors:
    - apiVersion: apps/v1
      kind: Deployment
      name: overrides
  placement:
    clusterAffinity:
      clusterNames: [member1, member2]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: overrides
spec:
  replicas: 1
  selector:
    matchLabels: {app: overrides}
  template:
    metadata:
      labels: {app: overrides}
    spec:
      containers:
        - name: web
          image: nginx:1.27
          resources:
            requests: {cpu: 100m}
