// Package snapshot indexes the scheduler's snapshot: its placed pods, by node and by selector.
package snapshot

import (
	"maps"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/features"
	"k8s.io/utils/ptr"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// Snapshot follows the nodes' generations instead of events, so it holds exactly the pods that
// the filters see, those not yet bound included. It belongs to the scheduling goroutine.
type Snapshot struct {
	Topology *reach.Topology
	// Nodes are in the Topology's order.
	Nodes []fwk.NodeInfo
	Pods  *catalog.Catalog[*Placed]

	mirrors []*nodeMirror
	byUID   map[types.UID]*Placed
	images  imageIndex
	// generations and loads are apart from mirrors, so that the scans of each cycle read little memory.
	generations []int64
	loads       []float32
	// podGroups is the feature whose trial placements add pods to a node without a new generation.
	podGroups bool
	// updating stays set if an update panics, so that the next one starts afresh.
	updating bool
}

type nodeMirror struct {
	info           fwk.NodeInfo
	node           *v1.Node
	position       int
	pods           []*Placed
	podIPs         int
	terminating    bool
	lowestPriority int32
}

// Placed is a pod on a node. As a NodeInfo, it is that node with no other pod.
type Placed struct {
	StandIn
	mirror *nodeMirror
}

// Position returns the position of the pod's node.
func (p *Placed) Position() int { return p.mirror.position }

// New returns a Snapshot without nodes.
func New() *Snapshot {
	return &Snapshot{
		Pods: catalog.New[*Placed](), byUID: map[types.UID]*Placed{}, images: imageIndex{},
		podGroups: utilfeature.DefaultFeatureGate.Enabled(features.GenericWorkload),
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
func (s *Snapshot) PodIPs(position int) int { return s.mirrors[position].podIPs }

// Loads holds the share of each node's CPU and memory that is requested, by position.
func (s *Snapshot) Loads() []float32 { return s.loads }

func loadOf(node fwk.NodeInfo) float32 {
	used, has := node.GetNonZeroRequested(), node.GetAllocatable()
	return (float32(used.GetMilliCPU()+1)/float32(has.GetMilliCPU()+1) + float32(used.GetMemory()+1)/float32(has.GetMemory()+1)) / 2
}

// HasTerminating reports whether a pod on the node is on its way out.
func (s *Snapshot) HasTerminating(position int) bool { return s.mirrors[position].terminating }

// HasVictim reports whether a node has a pod that this one could preempt.
func (s *Snapshot) HasVictim(position int, pod *v1.Pod) bool {
	return s.mirrors[position].lowestPriority < corehelpers.PodPriority(pod)
}

// MayPreempt reports whether the pod's preemptionPolicy lets it evict others.
func MayPreempt(pod *v1.Pod) bool {
	return ptr.Deref(pod.Spec.PreemptionPolicy, v1.PreemptLowerPriority) != v1.PreemptNever
}

// Update catches up with the scheduler's snapshot. It returns the pods that have gone or changed while terminating.
func (s *Snapshot) Update(nodes []fwk.NodeInfo, zoneKeys []string) (leaving []*v1.Pod) {
	if s.updating {
		*s = *New()
	}
	s.updating = true
	changed := s.Topology == nil || !slices.Equal(s.Nodes, nodes)
	if changed {
		leaving = s.rearrange(nodes)
	}
	for i, info := range nodes {
		if s.generations[i] == info.GetGeneration() && (!s.podGroups || len(s.mirrors[i].pods) == len(info.GetPods())) {
			continue
		}
		mirror, node := s.mirrors[i], info.Node()
		if node != mirror.node {
			changed = changed || !maps.Equal(node.Labels, mirror.node.Labels)
			s.images.update(i, info)
		}
		s.generations[i], s.loads[i], mirror.node = info.GetGeneration(), loadOf(info), node
		leaving = append(leaving, s.setPods(mirror, info.GetPods())...)
	}
	if changed {
		// Slim copies, so that the topology does not keep old statuses alive.
		labelled := make([]*v1.Node, len(nodes))
		for i, info := range nodes {
			labelled[i] = s.slim(info.Node())
		}
		s.Topology = reach.NewTopology(labelled, zoneKeys)
	}
	s.updating = false
	return leaving
}

func (s *Snapshot) slim(node *v1.Node) *v1.Node {
	if s.Topology != nil {
		if position, ok := s.Topology.Position(node.Name); ok && maps.Equal(s.Topology.Node(position).Labels, node.Labels) {
			return s.Topology.Node(position)
		}
	}
	return labelledNode(node.Name, node.Labels)
}

func (s *Snapshot) rearrange(nodes []fwk.NodeInfo) (leaving []*v1.Pod) {
	gone, generations := make(map[fwk.NodeInfo]*nodeMirror, len(s.mirrors)), s.generations
	for _, mirror := range s.mirrors {
		gone[mirror.info] = mirror
	}
	clear(s.images)
	s.loads = make([]float32, len(nodes))
	s.Nodes, s.mirrors, s.generations = slices.Clone(nodes), make([]*nodeMirror, len(nodes)), make([]int64, len(nodes))
	for i, info := range nodes {
		mirror := gone[info]
		if mirror == nil {
			mirror = &nodeMirror{info: info}
		} else {
			s.generations[i], s.loads[i] = generations[mirror.position], loadOf(info)
		}
		delete(gone, info)
		mirror.position, s.mirrors[i] = i, mirror
	}
	for _, mirror := range gone {
		leaving = append(leaving, s.setPods(mirror, nil)...)
	}
	return leaving
}

func (s *Snapshot) setPods(mirror *nodeMirror, infos []fwk.PodInfo) (leaving []*v1.Pod) {
	gone := make(map[fwk.PodInfo]*Placed, len(mirror.pods))
	for _, placed := range mirror.pods {
		gone[placed.Info()] = placed
	}
	mirror.pods, mirror.podIPs, mirror.terminating, mirror.lowestPriority = make([]*Placed, len(infos)), 0, false, math.MaxInt32
	for i, info := range infos {
		placed, pod := gone[info], info.GetPod()
		if placed == nil {
			placed = &Placed{StandIn: StandIn{NodeInfo: mirror.info, pods: [1]fwk.PodInfo{info}}, mirror: mirror}
			s.Pods.Add(placed, info)
			s.byUID[pod.UID] = placed
		}
		delete(gone, info)
		mirror.pods[i], mirror.lowestPriority = placed, min(mirror.lowestPriority, corehelpers.PodPriority(pod))
		mirror.terminating = mirror.terminating || pod.DeletionTimestamp != nil
		if !pod.Spec.HostNetwork {
			mirror.podIPs++
		}
	}
	for info, placed := range gone {
		s.Pods.Remove(placed)
		pod := info.GetPod()
		if s.byUID[pod.UID] == placed {
			delete(s.byUID, pod.UID)
		}
		if now := s.byUID[pod.UID]; now == nil || now.Info().GetPod().DeletionTimestamp != nil {
			leaving = append(leaving, pod)
		}
	}
	return leaving
}
