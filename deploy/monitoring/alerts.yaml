# Prometheus rules, for each instance of gangsat by its `job`. The chart's PrometheusRule is made
# from this file. docs/monitoring.md says what to do about each.
groups:
  - name: gangsat
    rules:
      - alert: GangsatHasNoLeader
        expr: max by (job) (gangsat_leader) == 0 or absent(gangsat_leader)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of gangsat leads, so its scheduler binds no pod.
      - alert: GangsatHasNoStandby
        expr: count by (job) (gangsat_leader) < 2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Only one replica of gangsat is running.
      - alert: GangsatIsOutOfTouch
        expr: max by (job, instance) (gangsat_watch_staleness_seconds) > 10
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot watch the API server."
      - alert: GangsatDiscoveryIsStale
        expr: gangsat_discovery_staleness_seconds > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} would not notice a new or withdrawn group API."
      - alert: GangsatIsRefused
        expr: sum by (job) (rate(gangsat_api_requests_total{code=~"401|403"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The API server keeps refusing gangsat's requests.
      - alert: GangsatEvictedInVain
        expr: sum by (job) (increase(gangsat_plans_cancelled_after_evicting_total[1h])) > 2
        labels: {severity: warning}
        annotations:
          summary: Several plans evicted pods and were then cancelled.
      - alert: GangsatReleasedAGang
        expr: sum by (job) (increase(gangsat_gangs_released_total[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A gang was bound in part, and its bound members were deleted.
      - alert: GangsatSolvesTimeOut
        expr: sum by (job) (rate(gangsat_decisions_total{outcome="TimedOut"}[15m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Solves keep ending with no answer.
      - alert: GangsatWebhooksAreSlow
        expr: >-
          histogram_quantile(0.99,
          sum by (job, le, verb) (rate(gangsat_webhook_seconds_bucket{verb!="bind"}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Calls of {{ $labels.verb }} take over a second, and hold up the scheduler."
      - alert: GangsatHasErrors
        expr: sum by (job) (increase(gangsat_errors_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: gangsat logged an internal error.
      - alert: GangsatTreeWaitsLong
        expr: max by (job) (gangsat_longest_wait_seconds) > 6 * 3600
        labels: {severity: info}
        annotations:
          summary: A tree has waited for over six hours.
      - alert: GangsatGangIsDegraded
        expr: max by (job) (gangsat_degraded_trees) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A gang keeps its GPUs while it runs below its minimum.
      - alert: GangsatRequeuesOften
        expr: sum by (job) (increase(gangsat_gangs_requeued_total[1h])) > 3
        labels: {severity: warning}
        annotations:
          summary: Several gangs lost members, and had to start again.
      - alert: GangsatCouldNotSuspend
        expr: sum by (job) (increase(gangsat_suspensions_failed_total[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A job could not be suspended, so its pods were deleted, which can fail it.
      - alert: GangsatReplacedASolver
        expr: sum by (job, reason) (increase(gangsat_solver_restarts_total[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A solver process {{ $labels.reason }}, and was replaced."
      - alert: GangsatTeamIsInvalid
        expr: min by (job, team) (gangsat_team_valid) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The Team {{ $labels.team }} is not valid."
      - alert: GangsatTeamWaitsBelowGuarantee
        expr: >-
          max by (job, team) (gangsat_team_waiting) > 0
          and max by (job, team) (gangsat_team_guaranteed) > 0
          unless max by (job, team) (gangsat_team_used >= (gangsat_team_guaranteed > 0))
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "Jobs of the team {{ $labels.team }} wait, though it uses less than its guarantee."
      - alert: GangsatHoldsManyGPUs
        expr: >-
          max by (job) (gangsat_gpus{state="held"}) > 0.25 * max by (job) (gangsat_gpus{state="capacity"})
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Over a quarter of the GPUs are held for pods that have not started.
      - alert: GangsatGPUsAreScattered
        expr: >-
          max by (job) (gangsat_gpus{state="free"}) - max by (job) (gangsat_free_node_gpus)
          > 0.25 * max by (job) (gangsat_gpus{state="capacity"})
          and max by (job) (gangsat_gpus{state="waiting"}) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: Pods wait, while over a quarter of the GPUs are free on nodes that are partly used.
