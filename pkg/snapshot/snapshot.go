// Package snapshot indexes the scheduler's snapshot: its placed pods, by node and by selector.
package snapshot

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/features"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/utils/ptr"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// Snapshot follows the nodes' generations instead of events, so it holds exactly the pods that
// the filters see, those not yet bound included. It belongs to the scheduling goroutine.
type Snapshot struct {
	Topology *reach.Topology
	// Nodes are in the Topology's order, in which a node keeps its position unless it fills that of one that has gone.
	Nodes []fwk.NodeInfo
	// Pods are filed by their node's position.
	Pods *catalog.Catalog[int, *Placed]
	// NodeVersion changes when a node comes or goes, or its labels, taints or cordon change.
	NodeVersion int
	// SourceVersion may be set by an owner that knows when the scheduler's cache changes. It spares Update the scan of all nodes.
	SourceVersion func() int

	// listed is the scheduler's own list, which it replaces when a node comes or goes.
	listed        []fwk.NodeInfo
	sourceVersion int
	mirrors       []*nodeMirror
	byInfo        map[fwk.NodeInfo]*nodeMirror
	byUID         map[types.UID]*Placed
	images        imageIndex
	// withClaims holds the nodes that HideClaims has yet to see.
	withClaims sets.Set[*framework.NodeInfo]
	// generations and vitals are apart from mirrors, so that the scans of each cycle read little memory.
	generations []int64
	vitals      []Vitals
	selections  selections
	// podGroups is the feature whose trial placements add pods to a node without a new generation.
	podGroups bool
	// updating stays set if an update panics, so that the next one starts afresh.
	updating bool
}

// Tally holds placed pods by their node's position.
type Tally = catalog.Tally[int, *Placed]

// Query asks for placed pods.
type Query = catalog.Query[*Placed]

// Term is an affinity term and the placed pods that have it.
type Term = catalog.Term[int, *Placed]

// Placed is a pod on a node.
type Placed struct {
	info               fwk.PodInfo
	position, priority int32
}

// Info returns the pod.
func (p *Placed) Info() fwk.PodInfo { return p.info }

// Position returns the position of the pod's node.
func (p *Placed) Position() int { return int(p.position) }

// New returns a Snapshot without nodes.
func New() *Snapshot {
	return &Snapshot{
		Pods: catalog.New[int, *Placed](), byInfo: map[fwk.NodeInfo]*nodeMirror{}, byUID: map[types.UID]*Placed{}, images: imageIndex{},
		withClaims: sets.New[*framework.NodeInfo](), podGroups: utilfeature.DefaultFeatureGate.Enabled(features.GenericWorkload),
	}
}

// Find returns a pod if it is on a node, or nil.
func (s *Snapshot) Find(pod *v1.Pod) *Placed { return s.byUID[pod.UID] }

// PositionOf returns the position of a node of the snapshot, or of a copy of one.
func (s *Snapshot) PositionOf(node fwk.NodeInfo) int {
	position, _ := s.Topology.Position(node.Node().Name)
	return position
}

// SetOf returns some of the snapshot's nodes as a Set.
func (s *Snapshot) SetOf(nodes []fwk.NodeInfo) *reach.Set {
	positions := make([]int, len(nodes))
	for i, node := range nodes {
		positions[i] = s.PositionOf(node)
	}
	return s.Topology.SetOf(positions)
}

// PodIPs counts the pods on a node that use a pod IP.
func (s *Snapshot) PodIPs(position int) int { return int(s.vitals[position].podIPs) }

// Vitals are by position. Callers must not change them.
func (s *Snapshot) Vitals() []Vitals { return s.vitals }

// HasTerminating reports whether a pod on the node is on its way out.
func (s *Snapshot) HasTerminating(position int) bool { return s.vitals[position].terminating > 0 }

// HasVictim reports whether a node has a pod that this one could preempt.
func (s *Snapshot) HasVictim(position int, pod *v1.Pod) bool {
	return s.vitals[position].LowestPriority < corehelpers.PodPriority(pod)
}

// MayPreempt reports whether the pod's preemptionPolicy lets it evict others.
func MayPreempt(pod *v1.Pod) bool {
	return ptr.Deref(pod.Spec.PreemptionPolicy, v1.PreemptLowerPriority) != v1.PreemptNever
}
