package limits

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/podview"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
)

const (
	// pastedMinDomains is above the nodes of any cluster.
	pastedMinDomains = 99999
	// No cluster has this many zones, and nobody asks for this many nodes in earnest.
	leastUnreachedMinDomains = 100
	// siblingsChecked bounds what a cycle spends on a warning. kubectl zonal status checks them all.
	siblingsChecked = 100
)

// IsCap reports whether a constraint is stock's way to state a cap: while minDomains is not reached,
// skew is measured from zero, so maxSkew bounds the pods in a domain.
func IsCap(c v1.TopologySpreadConstraint) bool {
	return c.WhenUnsatisfiable == v1.DoNotSchedule && ptr.Deref(c.MinDomains, 1) >= leastUnreachedMinDomains
}

// Hidden holds the caps of a member that autoscalers cannot see. They would remove its node, and never add one.
type Hidden struct {
	caps  []keyedCap
	self  *members.Member
	group []*v1.Pod
}

type keyedCap struct {
	annotation, topologyKey string
	limit                   int
}

// HiddenCaps is HiddenFromStock for the caps that apply to a pod that is being scheduled.
func HiddenCaps(view *podview.View) *Hidden {
	caps, _ := CapsOf(view.Pod) // a pod with an unreadable cap is told so itself
	if caps = caps.applying(view); caps == (Caps{}) {
		return nil
	}
	siblings := view.Siblings()
	return caps.HiddenFromStock(view.Self, view.Pod, siblings[:min(len(siblings), siblingsChecked)], view.Settings.ZoneKeys[0])
}

// HiddenFromStock returns nil if the member's pod has, for each cap, a constraint that is as strict and counts all of its siblings.
func (c Caps) HiddenFromStock(self *members.Member, pod *v1.Pod, siblings []seats.Location, zoneKey string) *Hidden {
	if c == (Caps{}) || self.Group.Solitary() {
		return nil
	}
	h := &Hidden{self: self, group: []*v1.Pod{pod}}
	for _, sibling := range siblings {
		if sibling.State == seats.Present {
			h.group = append(h.group, sibling.Pod())
		}
	}
	for _, k := range [...]keyedCap{{names.MaxPerNodeAnnotation, v1.LabelHostname, c.PerNode}, {names.MaxPerZoneAnnotation, zoneKey, c.PerZone}} {
		if k.limit > 0 && !slices.ContainsFunc(pod.Spec.TopologySpreadConstraints, func(c v1.TopologySpreadConstraint) bool { return h.states(c, k) }) {
			h.caps = append(h.caps, k)
		}
	}
	if h.caps == nil {
		return nil
	}
	return h
}

func (h *Hidden) states(c v1.TopologySpreadConstraint, k keyedCap) bool {
	if !IsCap(c) || c.TopologyKey != k.topologyKey || int(c.MaxSkew) > k.limit {
		return false
	}
	selector, err := metav1.LabelSelectorAsSelector(c.LabelSelector)
	return err == nil && !selector.Empty() && !slices.ContainsFunc(h.group, func(pod *v1.Pod) bool { return !selector.Matches(labels.Set(pod.Labels)) })
}

// String gives the constraints to paste, in YAML. It has no final full stop.
func (h *Hidden) String() string {
	var annotations, constraints []string
	selector := h.selector()
	for _, k := range h.caps {
		annotations = append(annotations, k.annotation)
		constraints = append(constraints, fmt.Sprintf("{topologyKey: %s, maxSkew: %d, minDomains: %d, whenUnsatisfiable: DoNotSchedule, %s}", k.topologyKey, k.limit, pastedMinDomains, selector))
	}
	return fmt.Sprintf("Autoscalers do not see %s, so they may remove a node that it needs and will not add one. "+
		"Put this in the pod template, in place of any DoNotSchedule constraint on the same key: topologySpreadConstraints: [%s]",
		strings.Join(annotations, " or "), strings.Join(constraints, ", "))
}

// selector takes the labels that all of the group's pods have, and that the next ones will have too.
func (h *Hidden) selector() string {
	pod := h.group[0]
	shared := maps.Clone(pod.Labels)
	switch {
	case h.self.Group.Kind == members.KindLabel && pod.Labels[names.GroupLabel] != "":
		shared = map[string]string{names.GroupLabel: h.self.Group.Name}
	case h.self.Group == h.self.Workload && h.self.Set != nil && len(h.self.Set.Spec.Selector.MatchLabels) > 0:
		shared = h.self.Set.Spec.Selector.MatchLabels
	}
	changing := []string{
		appsv1.DefaultDeploymentUniqueLabelKey, appsv1.ControllerRevisionHashLabelKey, appsv1.PodIndexLabel, names.ControllerLabel,
		"app.kubernetes.io/version", "helm.sh/chart",
	}
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(shared)) {
		differs := func(other *v1.Pod) bool { return other.Labels[key] != shared[key] }
		if !slices.Contains(changing, key) && (shared[key] != pod.Name || len(shared) == 1) && !slices.ContainsFunc(h.group, differs) {
			pairs = append(pairs, fmt.Sprintf("%s: %q", key, shared[key]))
		}
	}
	if pairs == nil {
		pairs = []string{"A-LABEL-OF-THE-GROUP: ITS-VALUE"}
	}
	text := "labelSelector: {matchLabels: {" + strings.Join(pairs, ", ") + "}}"
	if h.self.Deployment != "" {
		text += ", matchLabelKeys: [" + appsv1.DefaultDeploymentUniqueLabelKey + "]"
	}
	return text
}
