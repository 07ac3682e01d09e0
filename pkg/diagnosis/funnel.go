package diagnosis

import (
	"slices"
	"strings"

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
	// explain is called with the nodes that nothing before this obstacle ruled out.
	explain func(e *exam, nodes []int) Finding
	// aside describes nodes that the obstacle ruled out when a later one is the cause. Nil says nothing of them.
	aside func(e *exam, nodes []int) string
	// ours marks what autoscalers do not simulate, and passing what an operator can clear from a node.
	ours, passing bool
}

// obstacles go from rules about whole zones, through rules about nodes, to the state that a node is in.
// That way the nodes that a finding names are ones that its remedy would open.
func obstacles() []obstacle {
	affinity := []string{names.ZonalPodAffinity}
	spread := []string{names.ZonalTopologySpread}
	caps := []string{names.PlacementLimits}
	anyReason := []string{""}
	return []obstacle{
		{plugins: []string{stock.VolumeRestrictions}, reasons: []string{volumerestrictions.ErrReasonReadWriteOncePodConflict}, explain: (*exam).claimInUse},
		{plugins: affinity, reasons: []string{interpodaffinity.ErrReasonAffinityRulesNotMatch}, explain: (*exam).podAffinity, aside: ruledOutBy("the pod's affinity")},
		{plugins: spread, reasons: []string{podtopologyspread.ErrReasonConstraintsNotMatch}, explain: (*exam).topologySpread, aside: (*exam).spreadAside},
		{plugins: []string{stock.TaintToleration}, reasons: anyReason, only: (*exam).dedicated, explain: (*exam).tainted},
		{plugins: caps, reasons: []string{names.ReasonMaxPerZone}, explain: (*exam).maxPerZone, aside: ruledOutBy(names.MaxPerZoneAnnotation)},
		{plugins: caps, reasons: []string{names.ReasonZoneFull}, explain: (*exam).zoneCapacity, aside: ruledOutBy(names.ZonePodCapacityLabel), ours: true},
		{plugins: caps, reasons: []string{names.ReasonMaxPerNode}, explain: (*exam).maxPerNode, aside: ruledOutBy(names.MaxPerNodeAnnotation)},
		{
			plugins: affinity, explain: (*exam).antiAffinity, aside: (*exam).antiAffinityAside,
			reasons: []string{interpodaffinity.ErrReasonAntiAffinityRulesNotMatch, interpodaffinity.ErrReasonExistingAntiAffinityRulesNotMatch},
		},
		{plugins: slices.Concat(spread, caps, []string{names.VolumeZoneSpread}), reasons: []string{names.ReasonSeatKept}, explain: (*exam).seatKept, aside: (*exam).seatAside, ours: true},
		{plugins: []string{stock.VolumeBinding}, reasons: []string{string(volumebinding.ErrReasonBindConflict), volumebinding.ErrReasonNotEnoughSpace}, explain: (*exam).noVolume, aside: ruledOutBy("a lack of volumes"), passing: true},
		condition(stock.NodeUnschedulable, "", nil, (*exam).cordoned),
		condition(stock.TaintToleration, "", (*exam).taintedBeyondCordon, (*exam).tainted),
		condition(stock.NodeVolumeLimits, nodevolumelimits.ErrReasonMaxVolumeCountExceeded, nil, (*exam).attachLimit),
		condition(stock.NodeResourcesFit, "Too many pods", nil, (*exam).podLimit),
		condition(stock.NodeResourcesFit, "Insufficient ", nil, (*exam).full),
	}
}

func condition(plugin, reason string, only func(*exam, int) bool, explain func(*exam, []int) Finding) obstacle {
	return obstacle{
		plugins: []string{plugin}, reasons: []string{reason}, only: only, explain: explain, passing: true,
		aside: func(e *exam, nodes []int) string { return explain(e, nodes).Evidence },
	}
}

func ruledOutBy(what string) func(*exam, []int) string {
	return func(e *exam, nodes []int) string { return e.nodesAre(nodes) + " ruled out by " + what }
}

// split divides nodes into those that have the obstacle and those that do not.
func (e *exam) split(o obstacle, nodes []int) (blocked, open []int) {
	plugins := e.verdicts.active(o.plugins)
	if len(plugins) == 0 {
		return nil, nodes
	}
	matches := func(reason string) bool {
		return slices.ContainsFunc(o.reasons, func(prefix string) bool { return strings.HasPrefix(reason, prefix) })
	}
	for _, position := range nodes {
		refuses := func(plugin string) bool { return slices.ContainsFunc(e.verdicts.reasons(plugin, position), matches) }
		if slices.ContainsFunc(plugins, refuses) && (o.only == nil || o.only(e, position)) {
			blocked = append(blocked, position)
		} else {
			open = append(open, position)
		}
	}
	return blocked, open
}

// funnel removes nodes obstacle by obstacle. The one that removes the last node is the cause.
func (e *exam) funnel(nodes []int) Finding {
	var asides []string
	all := obstacles()
	finding := Finding{}
	for i, o := range all {
		blocked, open := e.split(o, nodes)
		if len(blocked) == 0 {
			continue
		}
		e.unseen = e.unseen || o.ours
		if len(open) == 0 {
			finding = o.explain(e, blocked)
			if o.passing {
				finding = e.withFurther(finding, all[i+1:], blocked)
			}
			break
		}
		if nodes = open; o.aside != nil {
			asides = append(asides, o.aside(e, blocked))
		}
	}
	if finding.Cause == "" {
		// The filter for a seat's room runs last, so nothing else is against the nodes that it refused.
		kept := slices.DeleteFunc(slices.Clone(nodes), func(position int) bool { return e.verdicts.firstRefusal(position).Message() != names.ReasonRoomKept })
		if finding = e.undetermined(nodes); len(kept) > 0 {
			finding, e.unseen = e.seatKept(kept), true
		}
	}
	if e.Home.Tied() && !namesItsVolume(finding.Cause) {
		finding.Evidence = e.ties() + ", and " + finding.Evidence
	}
	if len(asides) > 0 {
		finding = finding.withNote("Also, " + strings.Join(asides, "; "))
	}
	return finding
}

// withFurther adds what would still block all of the nodes once the remedy is applied.
func (e *exam) withFurther(finding Finding, later []obstacle, nodes []int) Finding {
	for _, o := range later {
		if blocked, open := e.split(o, nodes); len(open) == 0 {
			further := o.explain(e, blocked)
			finding.Evidence += ", and " + further.Evidence
			finding.Figures = join("; ", finding.Figures, further.Figures)
			finding.Remedy = strings.TrimSuffix(finding.Remedy, e.orAddANode(nodes)) + " and " + further.Remedy
		}
	}
	return finding
}

func (e *exam) undetermined(nodes []int) Finding {
	byReason := map[string][]int{}
	for _, position := range nodes {
		if status := e.verdicts.firstRefusal(position); status != nil {
			byReason[status.Message()] = append(byReason[status.Message()], position)
		}
	}
	var reasons []string
	for reason, refused := range byReason {
		reasons = append(reasons, e.nodes(refused)+": "+reason)
	}
	slices.Sort(reasons)
	return Finding{Cause: Undetermined, Evidence: "the filters refused " + strings.Join(reasons[:min(len(reasons), namesInAList)], "; "), Remedy: "act on those reasons"}
}

func namesItsVolume(cause Cause) bool { return cause == SharedClaim || cause == AffinityExcludesVolume }
