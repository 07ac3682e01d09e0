package diagnosis

import (
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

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

// ZoneWaitIn returns what a Pending pod has been told of its wait, or "".
func ZoneWaitIn(pod *v1.Pod) string {
	_, condition := podutil.GetPodCondition(&pod.Status, v1.PodScheduled)
	if condition == nil || pod.Spec.NodeName != "" {
		return ""
	}
	_, text, _ := strings.Cut(condition.Message, string(WaitingForZone)+": ")
	return text
}

// ForProvisioner describes the wait of a pod that has found a node, and whose volume may be refused there again.
func (w *ZoneWait) ForProvisioner(view *podview.View) Finding {
	return w.finding(view, Finding{Evidence: "the provisioner has refused the volume there", Remedy: "see the claim's Events for a quota or a lack of capacity"})
}

// waiting says what keeps the pod out of the awaited zones.
func (e *exam) waiting(selected []int) Finding {
	w, zones := e.Wait, e.Topology.Zones()
	nodes := slices.DeleteFunc(selected, func(position int) bool { return !slices.Contains(w.Zones, zones.Of[position]) })
	obstacle := Finding{Evidence: "no node there is one that the pod selects", Remedy: "add a node there"}
	switch {
	case len(w.Zones) == 0:
		obstacle.Evidence = ""
	case len(nodes) > 0:
		obstacle = e.funnel(nodes)
	}
	finding := w.finding(e.View, obstacle)
	switch {
	case e.Ask == Asked:
		return finding.withNote(askedNote)
	case w.Declined:
		return finding.withNote(declinedNote)
	}
	return finding
}

func (w *ZoneWait) finding(view *podview.View, obstacle Finding) Finding {
	awaited := slices.Clone(w.OtherZoneNames)
	for _, zone := range w.Zones {
		awaited = append(awaited, view.Topology.Zones().Names[zone])
	}
	slices.Sort(awaited)
	if w.OtherZone && len(w.OtherZoneNames) == 0 {
		awaited = append(awaited, "a zone that has no node yet")
	}
	return Finding{
		Cause: WaitingForZone,
		Evidence: join(", and ", fmt.Sprintf("the new volume of claim %s waits until %s for %s, where %s has the fewest members",
			view.NewVolume, w.Until.UTC().Format(time.RFC3339), strings.Join(awaited, " or "), view.Self.Group), obstacle.Evidence),
		Figures: obstacle.Figures,
		Remedy: fmt.Sprintf("%s. To skip the wait, run kubectl -n %s annotate --overwrite pod %s %s=0s (the volume then goes to a fuller zone, for good)",
			obstacle.Remedy, view.Pod.Namespace, view.Pod.Name, names.ZoneWaitAnnotation),
	}
}
