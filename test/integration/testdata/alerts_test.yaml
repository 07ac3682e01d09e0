rule_files: [alerts.yaml]
tests:
  - name: a healthy scheduler, with a standby whose queue never drains
    interval: 1m
    input_series:
      - {series: 'leader_election_master_status{job="zonal-scheduler", instance="a"}', values: 1+0x70}
      - {series: 'leader_election_master_status{job="zonal-scheduler", instance="b"}', values: 0+0x70}
      - {series: 'scheduler_pending_pods{job="zonal-scheduler", instance="a", queue="active"}', values: 0+0x70}
      - {series: 'scheduler_pending_pods{job="zonal-scheduler", instance="b", queue="active"}', values: 4+0x70}
      - {series: 'zonal_scheduler_pending_pods{job="zonal-scheduler", cause="NodesFull"}', values: 1 1 1 0+0x67}
      - {series: 'zonal_scheduler_groups_with_majority_in_one_zone{job="zonal-scheduler"}', values: 0+0x70}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 65m, exp_samples: []}
  - name: a panic
    interval: 1m
    input_series:
      - {series: 'leader_election_master_status{job="zonal-scheduler", instance="a"}', values: 1+0x10}
      - {series: 'zonal_scheduler_panics_total{job="zonal-scheduler"}', values: 0 0 1+0x8}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{alertname="ZonalSchedulerPanics"}', value: 1}]
  - name: no leader
    interval: 1m
    input_series:
      - {series: 'leader_election_master_status{job="zonal-scheduler", instance="a"}', values: 1 0+0x10}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{alertname="ZonalSchedulerHasNoLeader"}', value: 1}]
  - name: a leader that tries nothing
    interval: 1m
    input_series:
      - {series: 'leader_election_master_status{job="zonal-scheduler", instance="a"}', values: 1+0x10}
      - {series: 'scheduler_pending_pods{job="zonal-scheduler", instance="a", queue="active"}', values: 4+0x10}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 8m
        exp_samples: [{labels: '{alertname="ZonalSchedulerIsStuck"}', value: 1}]
  - name: binds fail, pods wait and a group is lopsided
    interval: 1m
    input_series:
      - {series: 'leader_election_master_status{job="zonal-scheduler", instance="a"}', values: 1+0x70}
      - {series: 'scheduler_schedule_attempts_total{job="zonal-scheduler", result="error"}', values: 0+6x70}
      - {series: 'scheduler_schedule_attempts_total{job="zonal-scheduler", result="scheduled"}', values: 9+0x70}
      - {series: 'zonal_scheduler_pending_pods{job="zonal-scheduler", cause="NodesFull"}', values: 1+0x70}
      - {series: 'zonal_scheduler_groups_with_majority_in_one_zone{job="zonal-scheduler"}', values: 1+0x70}
    promql_expr_test:
      - expr: count by (alertname, cause) (ALERTS{alertstate="firing"})
        eval_time: 65m
        exp_samples:
          - {labels: '{alertname="ZonalSchedulerCannotBind"}', value: 1}
          - {labels: '{alertname="ZonalSchedulerPodsPending", cause="NodesFull"}', value: 1}
          - {labels: '{alertname="ZonalSchedulerMajorityInOneZone"}', value: 1}
  - name: groups by name, with a restart that passes
    interval: 1m
    input_series:
      - {series: 'leader_election_master_status{job="zonal-scheduler", instance="a"}', values: 1+0x70}
      - {series: 'zonal_scheduler_group_at_risk{job="zonal-scheduler", group_namespace="shop", group="StatefulSet db", risk="QuorumAtRisk"}', values: 1+0x60 stale}
      - {series: 'zonal_scheduler_group_at_risk{job="zonal-scheduler", group_namespace="shop", group="StatefulSet db", risk="QuorumLost"}', values: _x60 1+0x10}
      - {series: 'zonal_scheduler_group_at_risk{job="zonal-scheduler", group_namespace="shop", group="StatefulSet kv", risk="QuorumAtRisk"}', values: _x60 1+0x10}
      - {series: 'zonal_scheduler_group_at_risk{job="zonal-scheduler", group_namespace="shop", group="StatefulSet kv", risk="MajorityOnOneNode"}', values: 1+0x70}
    promql_expr_test:
      - expr: count by (alertname, group) (ALERTS{alertstate="firing"})
        eval_time: 65m
        exp_samples:
          - {labels: '{alertname="ZonalSchedulerGroupQuorum", group="StatefulSet db"}', value: 1}
          - {labels: '{alertname="ZonalSchedulerGroupMajority", group="StatefulSet kv"}', value: 1}
  - name: placeholders that fail for moments, and one that stays missing
    interval: 1m
    input_series:
      - {series: 'leader_election_master_status{job="zonal-scheduler", instance="a"}', values: 1+0x60}
      - {series: 'zonal_scheduler_placeholder_errors_total{job="zonal-scheduler"}', values: 0 0 6+0x58}
      - {series: 'zonal_scheduler_placeholders_missing{job="zonal-scheduler"}', values: 0+0x29 1 0+0x9 1+0x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{alertname="ZonalSchedulerPlaceholdersFail"}', value: 1}]
      - {expr: ALERTS, eval_time: 31m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples: [{labels: '{alertname="ZonalSchedulerPlaceholdersFail"}', value: 1}]
