package diagnosis

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/podview"
)

// ZoneWait is a new volume's wait for the zones that have the fewest members of its group.
type ZoneWait struct {
	Zones []int
	// OtherZone is true if a zone without a node would do. OtherZoneNames holds those, if they are known.
	OtherZone      bool
	OtherZoneNames []string
	Until          time.Time
	// Declined is true if an autoscaler will add no node in one of the zones.
	Declined bool
}

// ForProvisioner describes the wait of a pod that has found a node, and whose volume may be refused there again.
func (w *ZoneWait) ForProvisioner(view *podview.View) Finding {
	wait := do(on(WaitForClaim, Object{KindClaim, view.Pod.Namespace, view.NewVolume})).but("the provisioner may lack quota or capacity")
	return w.finding(view, Finding{Evidence: "the provisioner has refused the volume there", Alternatives: []Alternative{wait}}, "").worded(view.Pod)
}

// waiting says what keeps the pod out of the awaited zones.
func (e *exam) waiting(selected []int) Finding {
	w, zones := e.Wait, e.Topology.Zones()
	nodes := slices.DeleteFunc(slices.Clone(selected), func(position int) bool { return !slices.Contains(w.Zones, zones.Of[position]) })
	var obstacle Finding
	switch {
	case len(w.Zones) == 0:
		obstacle.Alternatives = e.adding(NewNodes{Count: 1, Zones: slices.Clone(w.OtherZoneNames), NewDomainOf: zones.Key, NewZones: true}, selected)
	case len(nodes) > 0:
		obstacle = e.funnel(nodes)
	default:
		obstacle = Finding{Evidence: "no node there is one that the pod selects", Alternatives: e.adding(NewNodes{Count: 1, Zones: w.zoneNames(e.View)}, selected)}
	}
	more := "no other zone has a free node"
	if slices.ContainsFunc(selected, func(position int) bool {
		return slices.Contains(e.verdicts.firstRefusal(position).Reasons(), names.ReasonWaiting)
	}) {
		more = ""
	}
	finding := w.finding(e.View, obstacle, more)
	switch {
	case e.Ask == Asked:
		return finding.withNote(askedNote)
	case w.Declined:
		return finding.withNote(declinedNote)
	}
	return finding
}

func (w *ZoneWait) zoneNames(view *podview.View) (zones []string) {
	for _, zone := range w.Zones {
		zones = append(zones, view.Topology.Zones().Names[zone])
	}
	return zones
}

// finding takes what keeps the pod out of the awaited zones, and what more it would need if it did not wait.
func (w *ZoneWait) finding(view *podview.View, obstacle Finding, moreNeeded string) Finding {
	awaited := slices.Concat(w.OtherZoneNames, w.zoneNames(view))
	slices.Sort(awaited)
	if w.OtherZone && len(w.OtherZoneNames) == 0 {
		awaited = append(awaited, "a zone that has no node yet")
	}
	return Finding{
		Cause: WaitingForZone,
		Evidence: join(", and ", fmt.Sprintf("the new volume of claim %s waits until %s for %s, where %s has the fewest members",
			view.NewVolume, timestamp(w.Until), strings.Join(awaited, " or "), view.Self.Group), obstacle.Evidence),
		Figures: obstacle.Figures,
		Objects: append(obstacle.Objects, Object{KindClaim, view.Pod.Namespace, view.NewVolume}),
		// The last alternatives may be left out for length.
		Alternatives: slices.Insert(obstacle.Alternatives, min(1, len(obstacle.Alternatives)), do(on(SkipZoneWait)).but(moreNeeded)),
	}
}
