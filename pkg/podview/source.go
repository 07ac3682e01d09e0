package podview

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	corelisters "k8s.io/client-go/listers/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/utils/clock"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/config"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/roster"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// Source makes the Views of one profile. It is for the scheduling goroutine.
type Source struct {
	Settings   *config.Settings
	Index      *members.Index
	Snapshot   *snapshot.Snapshot
	Rosters    *roster.Book
	Defaults   *DefaultSpread
	Namespaces corelisters.NamespaceLister
	Clock      clock.PassiveClock

	// promised is a buffer for one View at a time. requests remembers those of nominated pods.
	promised []snapshot.Amounts
	requests map[types.UID]snapshot.Amounts
}

// Moment brings the snapshot up to date with the scheduler's nodes.
func (s *Source) Moment(nodes []fwk.NodeInfo) seats.Moment {
	changes := s.Snapshot.Update(nodes, s.Settings.ZoneKeys)
	s.Index.Touch(changes.Pods)
	// A pod's deletion wakes those that want its room, perhaps before the index has heard that it is a member's.
	for _, pod := range changes.Leaving {
		s.Index.Refresh(pod)
	}
	return seats.Moment{Snapshot: s.Snapshot, Settings: s.Settings, Now: s.Clock.Now()}
}

// View is good until the next call.
func (s *Source) View(pod *v1.Pod, nodes []fwk.NodeInfo) *View {
	moment, subject := s.Moment(nodes), s.Index.Resolve(pod)
	s.Rosters.Update(moment)
	info, err := framework.NewPodInfo(pod)
	v := &View{
		Contender: seats.Contender{Moment: moment, Pod: pod, Self: subject.Self, LastNode: moment.LastNodeOf(subject.Self)},
		Access:    moment.QuickAccessOf(pod, s.Settings.AddedAffinity),
		Info:      info, InvalidTerms: err != nil, Labels: pod.Labels, Replicas: subject.Replicas, Unbound: subject.Unbound,
		SpreadConstraints: s.Defaults.Constraints(pod, s.Settings.IgnoreAbsent),
		source:            s,
	}
	v.readClaims(subject.Claims)
	if subject.Sibling != nil && !members.LongRunning(pod) && !v.OwnHome.Tied() {
		v.Labels = labels.Merge(subject.Sibling.Labels, pod.Labels)
	}
	return v
}

func (v *View) readClaims(claims []members.PodClaim) {
	var own []reach.Claim
	newClaims := 0
	for _, claim := range claims {
		v.Claims = append(v.Claims, claim.Claim)
		if claim.Shared {
			v.Shared = append(v.Shared, claim.Claim)
		} else {
			own = append(own, claim.Claim)
		}
		if claim.IsNew() {
			if newClaims++; !claim.Shared && !claim.Ephemeral && v.NewVolume == "" {
				v.NewVolume = claim.Name
			}
		}
		for node, times := range claim.RefusedOn {
			if position, ok := v.Topology.Position(node); ok {
				if v.Refusals == nil {
					v.Refusals = map[int]int{}
				}
				v.Refusals[position] = max(v.Refusals[position], times)
			}
		}
	}
	v.Home, v.OwnHome = v.Topology.Home(v.Claims...), v.Topology.Home(own...)
	if newClaims < 2 || v.Settings.IgnoreAbsent {
		return
	}
	// Cloud drivers make a clone beside its source, whichever node was chosen. A pod with only
	// the clone follows it at its next attempt, but one with another new volume would be split for good.
	for i, claim := range claims {
		if claim.Source != nil && claim.Source.Restricted() && v.Home.Overlaps(v.Topology.Home(*claim.Source)) {
			v.Claims[i] = claim.Beside(*claim.Source)
			v.Home = v.Topology.Home(v.Claims...)
		}
	}
}
