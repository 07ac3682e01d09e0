apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection:
  leaderElect: true
  resourceNamespace: kube-system
  resourceName: zonal-scheduler
  retryPeriod: 1s
clientConnection:
  # The default of 50 requests a second would be the limit on pods a second too.
  qps: 2000
  burst: 2000
# Handing a small sample to workers takes longer than scoring it. Long searches use workers regardless.
parallelism: 1
profiles:
  - schedulerName: zonal-scheduler
    plugins:
      multiPoint:
        disabled:
          - name: PodTopologySpread
          - name: InterPodAffinity
        # The wrapped plugins keep their stock weights. One point of VolumeZoneSpread outranks full marks from all other scores.
        enabled:
          - name: ZonalTopologySpread
            weight: 2
          - name: ZonalPodAffinity
            weight: 2
          - name: PlacementLimits
          - name: VolumeZoneSpread
            weight: 1000000
          - name: NeighbourPreferences
            weight: 2
          - name: VolumeZonePin
          - name: PendingReason
      # Its PostFilter fails if its PreFilter was not reached, and PendingReason would not get its turn.
      preFilter:
        enabled:
          - name: DynamicResources
      # The cheap filters that rule out whole zones go first.
      filter:
        enabled:
          - name: VolumeZonePin
          - name: NodeUnschedulable
          - name: TaintToleration
          - name: NodeAffinity
          - name: ZonalTopologySpread
          - name: PlacementLimits
          - name: ZonalPodAffinity
