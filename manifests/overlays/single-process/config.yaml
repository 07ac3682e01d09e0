apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection:
  leaderElect: true
  resourceNamespace: kube-system
  # The stock scheduler's Lease: the two must never both serve default-scheduler.
  resourceName: kube-scheduler
  retryPeriod: 1s
clientConnection:
  # The default of 50 requests a second would be the limit on pods a second too.
  qps: 2000
  burst: 2000
profiles:
  - schedulerName: default-scheduler
  - schedulerName: zonal-scheduler
    plugins:
      multiPoint:
        disabled:
          - name: PodTopologySpread
          - name: InterPodAffinity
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
      preFilter:
        enabled:
          - name: DynamicResources
      filter:
        enabled:
          - name: VolumeZonePin
          - name: NodeUnschedulable
          - name: TaintToleration
          - name: NodeAffinity
          - name: ZonalTopologySpread
          - name: PlacementLimits
          - name: ZonalPodAffinity
