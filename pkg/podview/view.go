// Package podview shows the cluster as one pod sees it during one scheduling cycle.
package podview

import (
	"iter"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/interpodaffinity"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// View only answers questions: nothing that a plugin asks changes what another sees.
// It remembers some answers, so its methods are for one goroutine at a time.
type View struct {
	seats.Contender
	snapshot.Access
	Info fwk.PodInfo
	// Unbound is false if the pod has been bound or deleted meanwhile.
	Unbound bool
	// Replicas is how many the pod's StatefulSet or Deployment wants, or zero.
	Replicas int
	// Claims are the pod's claims that exist, and Shared those of them that other replicas mount too.
	Claims, Shared []reach.Claim
	// OwnHome is what the volumes of the claims that are not shared can reach.
	OwnHome *reach.Set
	// NewVolume names a claim of the pod's own whose lasting place this cycle decides, if there is one.
	NewVolume string
	// Refusals counts, by position, how often a provisioner could not make one of the pod's volumes for a node.
	Refusals map[int]int
	// Labels are those with which the pod counts. A task that places a replica's volumes has the replica's too.
	Labels labels.Set
	// SpreadConstraints are the pod's, else the default ones that the profile lists.
	SpreadConstraints []v1.TopologySpreadConstraint

	source              *Source
	siblings, relatives []seats.Location
}

// Index returns the members, which may be newer than the View.
func (v *View) Index() *members.Index { return v.source.Index }

// Siblings returns the other members of the pod's group. Other revisions of its Deployment are left out.
func (v *View) Siblings() []seats.Location {
	if v.siblings == nil {
		v.siblings = v.locate(v.Index().InGroup(v.Self.Group), func(m *members.Member) bool { return !v.isOtherRevision(m) })
	}
	return v.siblings
}

// Relatives returns the members of the other groups of the pod's family.
func (v *View) Relatives() []seats.Location {
	if v.relatives == nil {
		v.relatives = v.locate(v.Index().InFamily(v.Self.Family), func(m *members.Member) bool { return m.Group != v.Self.Group && !v.isOtherRevision(m) })
	}
	return v.relatives
}

// OtherRevisions returns the replicas of the pod's Deployment that belong to another ReplicaSet.
func (v *View) OtherRevisions() []seats.Location {
	return v.locate(v.Index().InDeploymentOf(v.Self), v.isOtherRevision)
}

// IsOutgoing reports whether a pod is one that the pod's rollout replaces. Keeping away from those would unbalance the new ones.
func (v *View) IsOutgoing(pod *v1.Pod) bool { return v.Replicas > 1 && v.Self.IsOtherRevision(pod) }

func (v *View) isOtherRevision(m *members.Member) bool {
	return m.Deployment != "" && m.Deployment == v.Self.Deployment && m.Workload != v.Self.Workload
}

func (v *View) locate(all []*members.Member, keep func(*members.Member) bool) []seats.Location {
	found := make([]seats.Location, 0, len(all))
	for _, m := range all {
		if !m.Is(v.Self) && keep(m) {
			if location := v.Locate(m); location.Home == nil || !v.Settings.IgnoreAbsent {
				found = append(found, location)
			}
		}
	}
	return found
}

// SpreadIsOff reports whether the pod has opted out of spreading.
func (v *View) SpreadIsOff() bool {
	return strings.TrimSpace(v.Pod.Annotations[names.SpreadAnnotation]) == names.SpreadNone
}

// Spreads reports whether the pod has a group or a family to keep apart from.
func (v *View) Spreads() bool {
	if v.SpreadIsOff() || v.Home.Local() {
		return false
	}
	matters := func(other seats.Location) bool { return other.State != seats.Unplaced || other.HasLivePod() }
	// A workflow's steps are no replicas, and a later one may need the volumes of two earlier ones.
	replicated := v.Self.Group.Replicated() && (!v.Self.Transient || v.Self.Group != v.Self.Workload)
	return (replicated && (v.Replicas > 1 || slices.ContainsFunc(v.Siblings(), matters))) || slices.ContainsFunc(v.Relatives(), matters)
}

// Nominated returns the unbound pods, other than this one, for which a node is being kept.
func (v *View) Nominated() []*v1.Pod {
	return slices.DeleteFunc(v.Index().Nominated(), func(pod *v1.Pod) bool { return pod.UID == v.Pod.UID || v.Find(pod) != nil })
}

// Mounters returns the names of the other pods that mount one of the pod's claims.
func (v *View) Mounters(claim reach.Claim) []string {
	return slices.DeleteFunc(v.Index().Mounters(claim.PersistentVolumeClaim), func(name string) bool { return name == v.Pod.Name })
}

// Matches reports whether an affinity term selects a pod.
func (v *View) Matches(term fwk.AffinityTerm, pod *v1.Pod) bool {
	return catalog.MaySelect(term, pod) && (term.Namespaces.Has(pod.Namespace) ||
		term.Matches(pod, interpodaffinity.GetNamespaceLabelsSnapshot(klog.Background(), pod.Namespace, v.source.Namespaces)))
}

// Conflicts yields the key of each required anti-affinity term by which one of two pods repels the other.
func (v *View) Conflicts(a, b fwk.PodInfo) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, pair := range [...][2]fwk.PodInfo{{a, b}, {b, a}} {
			for _, term := range pair[0].GetRequiredAntiAffinityTerms() {
				if v.Matches(term, pair[1].GetPod()) && !yield(term.TopologyKey) {
					return
				}
			}
		}
	}
}

// Satisfies reports whether a pod matches all of another's required affinity terms, as one pod has to.
func (v *View) Satisfies(pod *v1.Pod, terms []fwk.AffinityTerm) bool {
	return !slices.ContainsFunc(terms, func(term fwk.AffinityTerm) bool { return !v.Matches(term, pod) })
}

// Attractors yields the placed pods that satisfy required affinity terms, of which there must be one at least.
func (v *View) Attractors(terms []fwk.AffinityTerm) iter.Seq[*snapshot.Placed] {
	return func(yield func(*snapshot.Placed) bool) {
		for placed := range v.Pods.SelectedBy(terms[0]) {
			if v.Satisfies(placed.Info().GetPod(), terms) && !yield(placed) {
				return
			}
		}
	}
}

// Repellers yields the placed pods that a pod conflicts with, and the key of each conflict. A pod may come twice.
func (v *View) Repellers(info fwk.PodInfo) iter.Seq2[*snapshot.Placed, string] {
	return func(yield func(*snapshot.Placed, string) bool) {
		for _, term := range info.GetRequiredAntiAffinityTerms() {
			for placed := range v.Pods.SelectedBy(term) {
				if v.Matches(term, placed.Info().GetPod()) && !yield(placed, term.TopologyKey) {
					return
				}
			}
		}
		for placed := range v.Pods.Selecting(info.GetPod()) {
			for _, term := range placed.Info().GetRequiredAntiAffinityTerms() {
				if v.Matches(term, info.GetPod()) && !yield(placed, term.TopologyKey) {
					return
				}
			}
		}
	}
}
