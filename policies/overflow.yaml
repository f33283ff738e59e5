# member1 gets all the replicas that it has room for, and member2 the rest. On scaling down, member2's go first.
# A sandbox's member has 4 nodes of 64 CPUs, and so room for 4 of these.
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: overflow
spec:
  resourceSelectors:
    - apiVersion: apps/v1
      kind: Deployment
      name: overflow
  placement:
    clusterAffinities:
      - affinityName: reserved
        clusterNames: [member1]
        overflowAffinities:
          - affinityName: burst
            clusterNames: [member2]
    replicaScheduling:
      replicaSchedulingType: Divided
      replicaDivisionPreference: Aggregated
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: overflow
spec:
  replicas: 6
  selector:
    matchLabels: {app: overflow}
  template:
    metadata:
      labels: {app: overflow}
    spec:
      containers:
        - name: web
          image: nginx:1.27
          resources:
            requests: {cpu: 40}
