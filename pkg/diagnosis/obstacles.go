package diagnosis

import (
	"slices"

	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/interpodaffinity"
	stock "k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodevolumelimits"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/podtopologyspread"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/volumebinding"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/volumerestrictions"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
)

// obstacle is one thing that can keep a pod off a node.
type obstacle struct {
	// The obstacle is on a node when one of plugins gives a reason that starts with one of reasons,
	// and only, if set, holds.
	plugins, reasons []string
	only             func(e *exam, position int) bool
	// masked, if set, finds the obstacle on a node that its filter refuses for something else first.
	masked func(e *exam, position int) bool
	// explain is called with the nodes that nothing before this obstacle ruled out.
	explain func(e *exam, nodes []int) Finding
	// aside describes nodes that the obstacle ruled out when a later one is the cause. Nil says nothing of them.
	aside func(e *exam, nodes []int) string
	// clear returns the ways to take the obstacle off one node. easiest, if set, returns the nodes to try, best first.
	clear   func(e *exam, position int) []Alternative
	easiest func(e *exam, nodes []int) []int
	// shortfall counts the domains of a key that would have to be added. Nil means one node.
	shortfall func(e *exam, nodes []int) (key string, count int)
	// ours marks what autoscalers do not simulate, and passing what an operator can clear from a node.
	ours, passing, isSpread bool
}

// obstacles go from rules about whole zones, through rules about nodes, to the state that a node is in.
// That way the nodes that a finding names are ones that its remedy would open.
func (e *exam) obstacles(nodes []int) []obstacle {
	affinity, spread, caps := []string{names.ZonalPodAffinity}, []string{names.ZonalTopologySpread}, []string{names.PlacementLimits}
	anyReason := []string{""}
	rules := []obstacle{
		{
			plugins: []string{stock.VolumeRestrictions}, reasons: []string{volumerestrictions.ErrReasonReadWriteOncePodConflict},
			explain: (*exam).claimInUse, clear: (*exam).clearClaimInUse,
		},
		{
			plugins: affinity, reasons: []string{interpodaffinity.ErrReasonAffinityRulesNotMatch},
			explain: (*exam).podAffinity, aside: ruledOutBy("the pod's affinity"), clear: (*exam).clearAffinity,
		},
		{
			plugins: spread, reasons: []string{podtopologyspread.ErrReasonConstraintsNotMatch}, isSpread: true,
			explain: (*exam).topologySpread, aside: (*exam).spreadAside, clear: (*exam).clearSpread, shortfall: (*exam).spreadShortfall,
		},
		{plugins: []string{stock.TaintToleration}, reasons: anyReason, only: (*exam).dedicated, explain: (*exam).dedicatedNodes, clear: (*exam).clearDedication},
		{
			plugins: caps, reasons: []string{names.ReasonMaxPerZone},
			explain: (*exam).maxPerZone, aside: ruledOutBy(names.MaxPerZoneAnnotation), clear: (*exam).raiseMaxPerZone, shortfall: (*exam).zonesUnderCap,
		},
		{
			plugins: caps, reasons: []string{names.ReasonZoneFull}, ours: true,
			explain: (*exam).zoneCapacity, aside: ruledOutBy(names.ZonePodCapacityLabel), clear: (*exam).raiseZoneCapacity,
		},
		{
			plugins: caps, reasons: []string{names.ReasonMaxPerNode},
			explain: (*exam).maxPerNode, aside: ruledOutBy(names.MaxPerNodeAnnotation), clear: (*exam).raiseMaxPerNode, shortfall: (*exam).nodesUnderCap,
			masked: (*exam).isAtMaxPerNode,
		},
		{
			plugins: affinity, reasons: []string{interpodaffinity.ErrReasonAntiAffinityRulesNotMatch, interpodaffinity.ErrReasonExistingAntiAffinityRulesNotMatch},
			explain: (*exam).antiAffinity, aside: (*exam).antiAffinityAside, clear: (*exam).clearAntiAffinity, shortfall: (*exam).antiAffinityShortfall,
			easiest: (*exam).beingVacated, masked: (*exam).isRepelled,
		},
		{
			plugins: slices.Concat(spread, caps, []string{names.VolumeZoneSpread}), reasons: []string{names.ReasonSeatKept}, ours: true,
			explain: (*exam).seatKept, aside: (*exam).seatAside, clear: (*exam).waitForSeats, shortfall: (*exam).seatShortfall,
			masked: (*exam).isKeptByRule,
		},
		{
			plugins: []string{stock.VolumeBinding}, reasons: []string{string(volumebinding.ErrReasonBindConflict), volumebinding.ErrReasonNotEnoughSpace}, passing: true,
			explain: (*exam).noVolume, aside: ruledOutBy("a lack of volumes"), clear: (*exam).provideVolumes,
		},
		condition(stock.NodeUnschedulable, "", nil, (*exam).cordoned, (*exam).uncordon),
		condition(stock.TaintToleration, "", (*exam).troubled, (*exam).troubledNodes, (*exam).repair),
		condition(stock.NodePorts, "", nil, (*exam).portInUse, (*exam).clearPorts),
		condition(stock.NodeVolumeLimits, nodevolumelimits.ErrReasonMaxVolumeCountExceeded, nil, (*exam).attachLimit, (*exam).freeAttachments),
		condition(stock.NodeResourcesFit, "Too many pods", nil, (*exam).podLimit, (*exam).freePodSlot),
	}
	full := condition(stock.NodeResourcesFit, insufficient, nil, (*exam).full, (*exam).makeRoom)
	full.easiest = (*exam).roomiest
	// The filter for a seat's room runs last, so nothing else is against the nodes that it refused.
	room := obstacle{plugins: []string{names.VolumeZoneSpread}, reasons: []string{names.ReasonRoomKept}, ours: true, explain: (*exam).seatKept, clear: (*exam).waitForSeats}
	// No other obstacle is worth clearing from nodes that are all too small.
	if e.allTooSmall(nodes) {
		full.explain, full.passing = (*exam).tooLarge, false
		return slices.Concat([]obstacle{full}, rules)
	}
	return append(rules, full, room)
}

func condition(plugin, reason string, only func(*exam, int) bool, explain func(*exam, []int) Finding, ways func(*exam, int) []Alternative) obstacle {
	return obstacle{
		plugins: []string{plugin}, reasons: []string{reason}, only: only, explain: explain, clear: ways, passing: true,
		aside: func(e *exam, nodes []int) string { return explain(e, nodes).Evidence },
	}
}

func ruledOutBy(what string) func(*exam, []int) string {
	return func(e *exam, nodes []int) string { return e.nodesAre(nodes) + " ruled out by " + what }
}
