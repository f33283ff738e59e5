# The first group that can take the workload gets it. With no member labelled site=on-premises, that is the second.
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: fallback
spec:
  resourceSelectors:
    - apiVersion: apps/v1
      kind: Deployment
      name: fallback
  placement:
    clusterAffinities:
      - affinityName: on-premises
        labelSelector:
          matchLabels: {site: on-premises}
      - affinityName: cloud
        clusterNames: [member2]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fallback
spec:
  replicas: 1
  selector:
    matchLabels: {app: fallback}
  template:
    metadata:
      labels: {app: fallback}
    spec:
      containers:
        - name: web
          image: nginx:1.27
          resources:
            requests: {cpu: 100m}
