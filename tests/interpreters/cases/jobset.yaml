workload:
  apiVersion: jobset.x-k8s.io/v1alpha2
  kind: JobSet
  spec:
    replicatedJobs:
    - {name: leader, template: {spec: {template: &pod {spec: {containers: [{name: a, resources: {requests: {cpu: 2}}}]}}}}}
    - {name: workers, replicas: 3, template: {spec: {parallelism: 4, completions: 4, template: *pod}}}
cases:
- it: multiplies jobs by their pods
  components: {leader: {replicas: 1, cpu: "2"}, workers: {replicas: 12, cpu: "2"}}
- it: has not started while suspended
  with: {status: {replicatedJobsStatus: [{name: workers, suspended: 3}]}}
  started: false
- it: completes when every copy has
  reports:
  - &done
    status:
      conditions: &ended [{type: Completed, status: "True", reason: R, message: m, lastTransitionTime: 2026-01-01T00:00:00Z}]
      replicatedJobsStatus: [{name: workers, succeeded: 3}]
  - *done
  aggregate:
    terminalState: Completed
    conditions: *ended
    replicatedJobsStatus: [{name: workers, ready: 0, active: 0, suspended: 0, succeeded: 6, failed: 0}]
- it: runs until its last copy ends
  reports: [*done, {status: {restarts: 1, replicatedJobsStatus: [{name: workers, active: 3}]}}]
  aggregate: {restarts: 1, replicatedJobsStatus: [{name: workers, ready: 0, active: 3, suspended: 0, succeeded: 3, failed: 0}]}
