apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: zonal-scheduler
spec:
  groups:
    - name: zonal-scheduler
      rules:
        - alert: ZonalSchedulerHasNoLeader
          expr: absent(leader_election_master_status{job="zonal-scheduler"} == 1)
          for: 2m
          labels:
            severity: critical
          annotations:
            summary: No replica of zonal-scheduler leads, so opted-in pods are not scheduled.
        - alert: ZonalSchedulerIsStuck
          expr: |
            sum(scheduler_pending_pods{job="zonal-scheduler", queue="active"} and on (instance) leader_election_master_status{job="zonal-scheduler"} == 1) > 0
            unless sum(rate(scheduler_schedule_attempts_total{job="zonal-scheduler"}[3m])) > 0
          for: 3m
          labels:
            severity: critical
          annotations:
            summary: Pods are queued and the leader tries none of them.
        - alert: ZonalSchedulerCannotBind
          expr: |
            sum(rate(scheduler_schedule_attempts_total{job="zonal-scheduler", result="error"}[5m])) > 0
            unless sum(rate(scheduler_schedule_attempts_total{job="zonal-scheduler", result="scheduled"}[5m])) > 0
          for: 10m
          labels:
            severity: critical
          annotations:
            summary: Scheduling attempts end in errors and none succeeds.
        - alert: ZonalSchedulerPanics
          expr: sum(increase(zonal_scheduler_panics_total{job="zonal-scheduler"}[15m])) > 0
          labels:
            severity: warning
          annotations:
            summary: The scheduler recovered from a panic. Its log has the stack; please report it.
        - alert: ZonalSchedulerPlaceholdersFail
          # A hold may be needed for seconds only, so errors count even if none is missing now.
          expr: |
            sum(increase(zonal_scheduler_placeholder_errors_total{job="zonal-scheduler"}[15m])) > 2
            or min_over_time(sum(zonal_scheduler_placeholders_missing{job="zonal-scheduler"})[5m:30s]) > 0
          labels:
            severity: warning
          annotations:
            summary: Placeholders cannot be made, so room is not held and nodes are not asked for. The scheduler's log says why.
        - alert: ZonalSchedulerPodsPending
          expr: max by (cause) (zonal_scheduler_pending_pods{job="zonal-scheduler"}) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: Pods are Pending with cause {{ $labels.cause }}. Run kubectl zonal explain -A.
        - alert: ZonalSchedulerMajorityInOneZone
          expr: max(zonal_scheduler_groups_with_majority_in_one_zone{job="zonal-scheduler"}) > 0
          for: 1h
          labels:
            severity: warning
          annotations:
            summary: A group would lose its majority with one zone. Run kubectl zonal status -A.
        # The next two need the argument groupMetrics.
        - alert: ZonalSchedulerGroupQuorum
          expr: max by (group_namespace, group) (zonal_scheduler_group_at_risk{job="zonal-scheduler", risk=~"QuorumLost|QuorumAtRisk"})
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.group }} has no majority, or is one failure from that. Run kubectl zonal status -n {{ $labels.group_namespace }}."
        - alert: ZonalSchedulerGroupMajority
          expr: max by (group_namespace, group) (zonal_scheduler_group_at_risk{job="zonal-scheduler", risk=~"MajorityInOneZone|MajorityOnOneNode"})
          for: 1h
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.group }} would lose its majority with one zone or node. Run kubectl zonal rebalance -n {{ $labels.group_namespace }}."
