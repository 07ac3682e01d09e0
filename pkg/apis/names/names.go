// Package names holds the names that users write in manifests and scheduler configurations.
package names

// Scheduler is the schedulerName, and the name of the Deployment, ServiceAccount and Lease.
const Scheduler = "zonal-scheduler"

// PlaceholderNamespace holds the placeholders, and nothing else.
const PlaceholderNamespace = Scheduler + "-placeholders"

// DerivedMinDomains marks the spread constraints that our admission policy derives from caps.
const DerivedMinDomains = 1000003

// Plugins.
const (
	VolumeZonePin        = "VolumeZonePin"
	VolumeZoneSpread     = "VolumeZoneSpread"
	ZonalTopologySpread  = "ZonalTopologySpread"
	ZonalPodAffinity     = "ZonalPodAffinity"
	NeighbourPreferences = "NeighbourPreferences"
	PlacementLimits      = "PlacementLimits"
	PendingReason        = "PendingReason"
)

// Labels and annotations.
const (
	Prefix = Scheduler + "/"

	GroupLabel = Prefix + "group"
	// ControllerLabel is what those constraints select by, where there is no GroupLabel.
	ControllerLabel = Prefix + "controller"
	// EnabledLabel, with the value "true", marks the namespaces of the opt-in admission policy.
	EnabledLabel         = Prefix + "enabled"
	ZonePodCapacityLabel = Prefix + "zone-pod-capacity"

	SpreadAnnotation     = Prefix + "spread"
	ZoneWaitAnnotation   = Prefix + "zone-wait"
	MaxPerNodeAnnotation = Prefix + "max-per-node"
	MaxPerZoneAnnotation = Prefix + "max-per-zone"

	// SpreadNone is the value of SpreadAnnotation that turns spreading off.
	SpreadNone = "none"
)

// Reasons that our filters give. They appear in the scheduler's count of rejected nodes.
const (
	ReasonOutsideHome = "node(s) couldn't reach the pod's volumes"
	ReasonSeatKept    = "node(s) were kept for an absent member"
	ReasonRoomKept    = "node(s) had room that an absent member needs"
	ReasonWaiting     = "node(s) were outside the zone that the pod's new volume waits for"
	ReasonRacing      = "node(s) had room that the default scheduler may be taking"
	ReasonMaxPerNode  = "node(s) were at the group's max-per-node"
	ReasonMaxPerZone  = "node(s) were in a zone at the group's max-per-zone"
	ReasonZoneFull    = "node(s) were in a zone at its zone-pod-capacity"
)
