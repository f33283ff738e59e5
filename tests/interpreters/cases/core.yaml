workload:
  apiVersion: v1
  kind: Pod
  spec: {restartPolicy: Never, containers: [{name: main, image: busybox}]}
cases:
- it: leaves behind what the hub's admission added
  with:
    spec:
      priority: 0
      serviceAccountName: default
      volumes: [{name: kube-api-access-x1, projected: {}}]
      containers: [{name: main, image: busybox, volumeMounts: [{name: kube-api-access-x1}]}]
  portable: {spec: {priority: null, volumes: null, containers: [{name: main, image: busybox}]}}
  dependencies: []
  replicas: {replicas: 1}
- it: changes only its image in a member
  observed: {spec: {nodeName: n1, containers: [{name: main, image: old, volumeMounts: [{name: token}]}]}}
  retain: {spec: {nodeName: n1, containers: [{name: main, image: busybox, volumeMounts: [{name: token}]}]}}
- it: is healthy once it has succeeded
  with: {status: {phase: Succeeded, podIP: 10.0.0.1}}
  status: {phase: Succeeded}
  health: Healthy
  outcome: Succeeded
- it: is as far as its slowest copy
  reports:
  - status:
      phase: Running
      startTime: &t 2026-01-01T00:00:00Z
      conditions: [{type: Ready, status: "True", lastTransitionTime: *t}]
  - status: {phase: Pending, conditions: [{type: Ready, status: "False", lastTransitionTime: *t}]}
  aggregate:
    phase: Pending
    startTime: *t
    conditions: [{type: Ready, status: "False", message: member2, lastTransitionTime: *t, lastProbeTime: null}]
- it: fails when it is lost
  reports:
  - {lost: true, message: gone, status: {phase: Running, conditions: [{type: Ready, status: "True", lastTransitionTime: *t}]}}
  aggregate:
    phase: Failed
    reason: CopyLost
    message: "member1: gone"
    conditions:
    - {type: Ready, status: "False", reason: CopyLost, message: "member1: gone", lastTransitionTime: *t, lastProbeTime: null}
---
workload:
  apiVersion: v1
  kind: Service
  spec: {type: LoadBalancer, ports: [{name: a, port: 80}]}
cases:
- it: leaves behind the addresses and ports that the hub allocated
  with:
    metadata:
      managedFields:
      - fieldsV1: {"f:spec": {"f:ports": {'k:{"port":81,"protocol":"TCP"}': {"f:nodePort": {}}}}}
    spec:
      clusterIP: 10.0.0.1
      clusterIPs: [10.0.0.1]
      ipFamilies: [IPv4]
      ports: [{name: a, port: 80, nodePort: 31999}, {name: b, port: 81, nodePort: 30001}]
  portable:
    spec:
      {clusterIP: null, clusterIPs: null, ipFamilies: null, ports: [{name: a, port: 80}, {name: b, port: 81, nodePort: 30001}]}
- it: stays headless
  with: {spec: {type: ClusterIP, clusterIP: None}}
  portable: {}
  health: Healthy
- it: keeps the member's addresses and ports
  with: {spec: {externalTrafficPolicy: Local}}
  observed: &allocated
    spec: {clusterIP: 10.1.0.7, healthCheckNodePort: 32000, ports: [{name: a, port: 80, nodePort: 30500}]}
  retain: *allocated
- it: gives up its node ports with its type
  with: {spec: {type: ClusterIP}}
  observed: *allocated
  retain: {spec: {clusterIP: 10.1.0.7}}
- it: lists every member's address
  health: Unhealthy
  reports:
  - status: {loadBalancer: {ingress: [{ip: 192.0.2.2}]}}
  - status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}
  aggregate: {loadBalancer: {ingress: [{ip: 192.0.2.1}, {ip: 192.0.2.2}]}}
---
workload:
  apiVersion: networking.k8s.io/v1
  kind: Ingress
  spec: {tls: [{secretName: cert}, {hosts: [a.example]}], defaultBackend: {service: {name: web, port: {number: 80}}}}
cases:
- it: needs its certificates, and an address
  dependencies: [Secret/cert]
  health: Unhealthy
- it: lists a shared address once
  reports: [&member {status: {loadBalancer: {ingress: [{hostname: lb.example}]}}}, *member]
  aggregate: {loadBalancer: {ingress: [{hostname: lb.example}]}}
---
workload: {apiVersion: v1, kind: ServiceAccount, imagePullSecrets: [{name: pull}]}
cases:
- it: leaves the hub's token behind
  with: {secrets: [{name: app-token-abcde}]}
  portable: {secrets: null}
- it: keeps the member's own Secrets
  observed: {secrets: [{name: app-token-m}], imagePullSecrets: [{name: app-dockercfg-m}, {name: stray}]}
  retain: {secrets: [{name: app-token-m}], imagePullSecrets: [{name: pull}, {name: app-dockercfg-m}]}
---
workload: {apiVersion: v1, kind: Secret, data: {token: aHVi}}
cases:
- it: goes as it is
  observed: {data: {token: ZHJpZnQ=}}
  portable: {}
  retain: {}
- it: never carries a token of the hub's
  with: {type: kubernetes.io/service-account-token}
  observed: {data: {token: bWVtYmVy}}
  portable: {data: null}
  retain: {data: {token: bWVtYmVy}}
---
workload:
  apiVersion: v1
  kind: PersistentVolumeClaim
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
cases:
- it: leaves the hub's volume behind
  with: {metadata: {annotations: {pv.kubernetes.io/bound-by-controller: "yes"}}, spec: {volumeName: hub-volume}}
  portable: {metadata: {annotations: null}, spec: {volumeName: null}}
- it: keeps the member's volume, class and growth
  observed: &bound {spec: {volumeName: pv-7, storageClassName: fast, resources: {requests: {storage: 2Gi}}}}
  retain: *bound
- it: is bound when every copy is
  reports: [{status: {phase: Bound, capacity: {storage: 10Gi}}}, &small {status: {phase: Bound, capacity: {storage: 2Gi}}}]
  aggregate: {phase: Bound, capacity: {storage: 2Gi}}
- it: is pending while a member is silent
  reports: [*small, {}]
  aggregate: {phase: Pending}
---
workload: {apiVersion: v1, kind: PersistentVolume, spec: {claimRef: {name: data, uid: of-the-hub}}}
cases:
- it: is bound by each member
  observed: {spec: {claimRef: {uid: of-the-member}}}
  portable: {spec: {claimRef: {uid: null}}}
  retain: {spec: {claimRef: {uid: of-the-member}}}
---
workload: {apiVersion: policy/v1, kind: PodDisruptionBudget, spec: {minAvailable: 2, selector: {}}}
cases:
- it: is not healthy below its budget
  with: {status: {currentHealthy: 1, desiredHealthy: 2}}
  health: Unhealthy
- it: adds up its members
  reports:
  - status: {expectedPods: 2, desiredHealthy: 2, currentHealthy: 2, disruptionsAllowed: 0}
  - status: {expectedPods: 3, desiredHealthy: 2, currentHealthy: 2, disruptionsAllowed: 0}
  aggregate: {observedGeneration: 2, expectedPods: 5, desiredHealthy: 4, currentHealthy: 4, disruptionsAllowed: 0}
---
workload: {apiVersion: example.com/v1, kind: Unheard, spec: {replicas: 3}}
cases:
- it: has no plug-in, and still shows each copy's status
  with: {status: {anything: 1}}
  reports: [{status: {anything: 2}}]
  replicas: null
  portable: {}
  status: {anything: 1}
  health: Healthy
  aggregate: null
---
workload:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]
cases:
- it: has the hub's rules
  observed: {rules: [{apiGroups: [""], resources: [secrets], verbs: [get]}]}
  portable: {}
  retain: {}
- it: has the member's rules if it is aggregated
  with: {aggregationRule: {clusterRoleSelectors: [{matchLabels: {part: a}}]}}
  observed: {rules: [{apiGroups: [""], resources: [secrets], verbs: [get]}]}
  portable: {rules: null}
  retain: {rules: [{apiGroups: [""], resources: [secrets], verbs: [get]}]}
