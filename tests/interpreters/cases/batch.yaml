workload:
  apiVersion: batch/v1
  kind: Job
  spec:
    parallelism: 4
    completions: 10
    template:
      spec: {restartPolicy: Never, containers: [{name: work, image: busybox, resources: {requests: {cpu: 1}}}]}
cases:
- it: needs room for the pods that run at once
  replicas: {replicas: 4, cpu: "1"}
  indivisible: false
- it: runs no more pods than it has completions
  with: {spec: {completions: 2}}
  replicas: {replicas: 2, cpu: "1"}
- it: stays together when indexed
  with: {spec: {completionMode: Indexed}}
  indivisible: true
- it: gives the first part its share of completions
  layout: &layout [{"": 3}, {"": 1}]
  part: 0
  share: 3
  revise: {spec: {parallelism: 3, completions: 8}}
- it: gives the last part the rest
  layout: *layout
  part: 1
  share: 1
  revise: {spec: {parallelism: 1, completions: 2}}
- it: leaves the hub's selector and manager behind
  with:
    spec:
      managedBy: kube-federation.dev/hub
      selector: {matchLabels: {batch.kubernetes.io/controller-uid: hub-uid}}
      template: {metadata: {labels: {batch.kubernetes.io/controller-uid: hub-uid, job-name: app, team: a}}}
  portable:
    spec:
      managedBy: null
      selector: null
      template: {metadata: {labels: {batch.kubernetes.io/controller-uid: null, job-name: null}}}
- it: keeps a selector that the user wrote
  with: {spec: {manualSelector: true, selector: {matchLabels: {job-name: mine}}}}
  portable: {}
- it: keeps the member's selector
  observed: &selected {spec: {selector: {matchLabels: {uid: m}}, template: {metadata: {labels: {uid: m}}}}}
  retain: *selected
- it: leaves suspension to the member's Kueue
  observed: {metadata: {labels: {kueue.x-k8s.io/queue-name: q}}, spec: {suspend: true}}
  retain: {spec: {suspend: true}}
- it: is failing, but not over, at FailureTarget
  with: {status: {failed: 7, conditions: [{type: FailureTarget, status: "True"}]}}
  health: Unhealthy
  outcome: null
  started: true
- it: runs until its last copy ends
  reports:
  - &failed
    health: Unhealthy
    status:
      failed: 7
      startTime: &early 2026-01-01T00:00:00Z
      conditions:
      - &limit {type: Failed, status: "True", reason: BackoffLimitExceeded, lastTransitionTime: &end 2026-01-01T00:09:00Z}
  - status: {active: 2, ready: 1, startTime: &late 2026-01-01T00:01:00Z}
  aggregate: {active: 2, ready: 1, failed: 7, startTime: *early}
- it: completes when every copy has
  reports:
  - &complete
    status:
      succeeded: 5
      startTime: *late
      completionTime: *end
      conditions: [&done {type: Complete, status: "True", reason: Done, message: all done, lastTransitionTime: *end}]
  - *complete
  aggregate:
    succeeded: 10
    startTime: *late
    completionTime: *end
    conditions: [{<<: *done, type: SuccessCriteriaMet, lastProbeTime: *end}, {<<: *done, lastProbeTime: *end}]
- it: fails when one copy has, and names the member
  reports: [*complete, *failed]
  aggregate:
    succeeded: 5
    failed: 7
    startTime: *early
    conditions:
    - {<<: *limit, type: FailureTarget, message: member2, lastProbeTime: *end}
    - {<<: *limit, message: member2, lastProbeTime: *end}
- it: fails when its copy is lost
  with: {metadata: {creationTimestamp: *early}}
  reports: [{lost: true, message: it was deleted, status: {active: 4, startTime: *late}}]
  aggregate:
    startTime: *late
    conditions:
    - &lost
      type: FailureTarget
      status: "True"
      reason: CopyLost
      message: "member1: it was deleted"
      lastProbeTime: *late
      lastTransitionTime: *late
    - {<<: *lost, type: Failed}
- it: keeps its start and its counts through a failover
  with: {status: {failed: 3, startTime: *early}}
  reports: [{status: {active: 4, startTime: *late}}]
  aggregate: {active: 4, failed: 3, startTime: *early}
---
workload:
  apiVersion: batch/v1
  kind: CronJob
  spec:
    schedule: "@daily"
    jobTemplate:
      spec:
        template:
          spec:
            restartPolicy: Never
            containers: [{name: work, image: busybox, envFrom: [{secretRef: {name: keys}}]}]
cases:
- it: fires in one member, and marks its pods
  indivisible: true
  dependencies: [Secret/keys]
  images: [/spec/jobTemplate/spec/template/spec/containers/0/image]
  portable: {spec: {jobTemplate: {spec: {template: {metadata: {labels: {kube-federation.dev/cron-job: app}}}}}}}
- it: shows every active job and the latest times
  with: {status: {lastSuccessfulTime: 2026-01-01T00:05:00Z}}
  reports:
  - status: {active: [{name: a}], lastScheduleTime: 2026-01-03T00:00:00Z}
  - status: {active: [{name: b}], lastScheduleTime: 2026-01-02T00:00:00Z}
  aggregate:
    active: [{name: a}, {name: b}]
    lastScheduleTime: 2026-01-03T00:00:00Z
    lastSuccessfulTime: 2026-01-01T00:05:00Z
