workload:
  apiVersion: batch.volcano.sh/v1alpha1
  kind: Job
  spec:
    priorityClassName: high
    volumes: [{mountPath: /data, volumeClaimName: data}, {mountPath: /tmp, volumeClaim: {}}]
    tasks:
    - {name: ps, replicas: 1, template: {spec: {priorityClassName: top}}}
    - {replicas: 4, template: {spec: {containers: [{name: a, resources: {requests: {cpu: 500m}}}]}}}
cases:
- it: has a component for each task
  components: {ps: {replicas: 1, priority_class: top}, default1: {replicas: 4, cpu: 500m, priority_class: high}}
  dependencies: [PersistentVolumeClaim/data]
- it: keeps the member's defaults
  observed: &defaults {spec: {queue: default, minAvailable: 5}}
  retain: *defaults
- it: has not ended when aborted, since it can be resumed
  with: {status: {state: {phase: Aborted}}}
  outcome: null
  health: Unhealthy
- it: runs until its last copy ends
  reports: [&done {status: {state: {phase: Completed}, succeeded: 5}}, {status: {state: {phase: Running}, running: 5}}]
  aggregate: {state: {phase: Running}, running: 5, succeeded: 5}
- it: fails when one copy has
  reports: [*done, {status: {state: {phase: Failed, message: too many retries}, failed: 1}}]
  aggregate: {state: {phase: Failed, message: "member2: too many retries"}, succeeded: 5, failed: 1}
