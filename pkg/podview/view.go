// Package podview shows the cluster as one pod sees it during one scheduling cycle.
package podview

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/roster"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// View only answers questions: nothing that a plugin asks changes what another sees.
// It remembers some answers, so its methods are for one goroutine at a time.
type View struct {
	seats.Contender
	snapshot.Access
	Info fwk.PodInfo
	// InvalidTerms is true if Info lacks affinity terms that cannot be parsed.
	InvalidTerms bool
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

	promised []snapshot.Amounts
	source   *Source
	rosters  catalog.Table[roster.Scope, *roster.Roster]
}

// Index returns the members, which may be newer than the View.
func (v *View) Index() *members.Index { return v.source.Index }

// SpreadIsOff reports whether the pod has opted out of spreading.
func (v *View) SpreadIsOff() bool {
	return strings.TrimSpace(v.Pod.Annotations[names.SpreadAnnotation]) == names.SpreadNone
}

// Spreads reports whether the pod has a group or a family to keep apart from.
func (v *View) Spreads() bool {
	if v.SpreadIsOff() || v.Home.Local() {
		return false
	}
	// A workflow's steps are no replicas, and a later one may need the volumes of two earlier ones.
	replicated := v.Self.Group.Replicated() && (!v.Self.Transient || v.Self.Group != v.Self.Workload)
	if replicated && (v.Replicas > 1 || v.Group().Known > 0) {
		return true
	}
	family, inGroup := v.Family()
	return family.Known > inGroup.Known
}

// Mounters returns the names of the other pods that mount one of the pod's claims.
func (v *View) Mounters(claim reach.Claim) []string {
	return slices.DeleteFunc(v.Index().Mounters(claim.PersistentVolumeClaim), func(name string) bool { return name == v.Pod.Name })
}
