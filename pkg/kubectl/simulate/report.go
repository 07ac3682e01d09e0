package simulate

import (
	"slices"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
)

// Outcome is what becomes of a pod.
type Outcome string

// The outcomes.
const (
	Placed  Outcome = "Placed"
	Pending Outcome = "Pending"
	// Contested pods run or stay Pending, as a race or a tie goes.
	Contested Outcome = "Contested"
	// Waiting pods are not made, updated or removed, because their StatefulSet waits for a pod to be ready. Or they have a node, and wait for a disk.
	Waiting Outcome = "Waiting"
	// Removed pods are not made again.
	Removed Outcome = "Removed"
)

// Report is the answer of simulate.
type Report struct {
	Pods              []Move          `json:"pods"`
	LostMajority      []Majority      `json:"lostMajority"`
	MajorityInOneZone []Concentration `json:"majorityInOneZone"`
	Blockers          []Blocker       `json:"blockers"`
	Refused           []Refusal       `json:"refused"`
	DeletedClaims     []DeletedClaim  `json:"deletedClaims"`
	// UnknownFields are those of the manifests, which are ignored.
	UnknownFields []string `json:"unknownFields,omitempty"`
	Upgrade       *Upgrade `json:"upgrade,omitempty"`
	Assumptions   []string `json:"assumptions"`
}

// Move is one pod's fate. A pod that a ReplicaSet makes again is listed under its old name.
type Move struct {
	Namespace string  `json:"namespace"`
	Name      string  `json:"name"`
	Outcome   Outcome `json:"outcome"`
	From      string  `json:"from,omitempty"`
	To        string  `json:"to,omitempty"`
	Zone      string  `json:"zone,omitempty"`
	Detail    string  `json:"detail,omitempty"`
	// Undetermined is true if the outcome may be another, or the zone may be one of OtherZones.
	Undetermined bool `json:"undetermined,omitempty"`
	// OtherZones leaves out those that would give the pod's group the same layout.
	OtherZones []string `json:"otherZones,omitempty"`
	*diagnosis.Finding

	workload members.Ref
	stateful bool
	// unmadeBy is the StatefulSet that has yet to make the pod, if it is waiting to.
	unmadeBy members.Ref
}

func (m *Move) mayAlsoBeIn(zones ...string) {
	m.OtherZones = slices.Compact(slices.Sorted(slices.Values(slices.Concat(m.OtherZones, zones))))
	m.Undetermined = m.Undetermined || len(zones) > 0
}

func (m *Move) contest(why string) {
	m.Outcome, m.Undetermined = Contested, true
	if m.Detail != "" {
		why = m.Detail + "; " + why
	}
	m.Detail = why
}

// Blocker keeps a pod on a node that is being drained.
type Blocker struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	Node      string `json:"node"`
	Reason    string `json:"reason"`
	// Budget is the PodDisruptionBudget that refuses the eviction, if one does.
	Budget string `json:"budget,omitempty"`
}

// Refusal is an object that the API server would not take, or whose pods it would not. The change is played without it.
type Refusal struct {
	Namespace string `json:"namespace,omitempty"`
	Object    string `json:"object"`
	Reason    string `json:"reason"`
}

// HasFindings reports whether the change cannot be made, or may leave a pod without a node, a group at risk or a claim deleted.
func (r *Report) HasFindings() bool {
	return len(r.Blockers)+len(r.LostMajority)+len(r.Refused)+len(r.DeletedClaims) > 0 || r.count(Pending)+r.count(Waiting)+r.count(Contested) > 0 ||
		slices.ContainsFunc(r.MajorityInOneZone, func(c Concentration) bool { return !c.Unavoidable }) ||
		(r.Upgrade != nil && len(r.Upgrade.Stranded) > 0)
}

func (r *Report) count(outcome Outcome) (n int) {
	for _, m := range r.Pods {
		if m.Outcome == outcome {
			n++
		}
	}
	return n
}
