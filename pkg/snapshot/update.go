package snapshot

import (
	"maps"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// nodeMirror is a node as of the last Update.
type nodeMirror struct {
	node *v1.Node
	// labelled is a slim copy, so that the topology does not keep old statuses alive.
	labelled *v1.Node
	pods     []*Placed
	listedIn int
	// hiddenClaims is the count that HideClaims has replaced.
	hiddenClaims map[string]int
	// byImportance is nil until a preemptor asks.
	byImportance []Victim
}

// Changes is what an Update has found.
type Changes struct {
	// Pods have come, gone or changed. Leaving are those of them that have gone or are terminating.
	Pods, Leaving []*v1.Pod
}

// Update catches up with the scheduler's snapshot.
func (s *Snapshot) Update(nodes []fwk.NodeInfo, zoneKeys []string) (changes Changes) {
	if s.updating {
		fresh := New()
		fresh.NodeVersion, fresh.SourceVersion = s.NodeVersion, s.SourceVersion
		*s = *fresh
	}
	if last := s.sourceVersion; s.SourceVersion != nil {
		if s.sourceVersion = s.SourceVersion(); s.sourceVersion == last && s.Topology != nil {
			return changes
		}
	}
	s.updating = true
	relabelled := s.Topology == nil || len(nodes) != len(s.listed) || (len(nodes) > 0 && &nodes[0] != &s.listed[0])
	if relabelled {
		s.relist(nodes, &changes)
	}
	for position, node := range s.Nodes {
		// Without a call for each node, the processor fetches many at once.
		if info := node.(*framework.NodeInfo); s.generations[position] != info.Generation || (s.podGroups && len(s.mirrors[position].pods) != len(info.Pods)) {
			relabelled = s.readNode(position) || relabelled
			s.setPods(position, info.Pods, &changes)
		}
	}
	if relabelled {
		s.updateTopology(zoneKeys)
	}
	changes.Leaving = slices.DeleteFunc(changes.Leaving, func(pod *v1.Pod) bool {
		now := s.byUID[pod.UID]
		return now != nil && now.Info().GetPod().DeletionTimestamp == nil
	})
	s.updating = false
	return changes
}

// relist appends the new nodes, and fills the place of each that has gone with the last.
func (s *Snapshot) relist(nodes []fwk.NodeInfo, changes *Changes) {
	const unread = -1
	s.NodeVersion++
	s.listed, s.Nodes = nodes, slices.Clone(s.Nodes)
	for _, info := range nodes {
		mirror := s.byInfo[info]
		if mirror == nil {
			mirror = &nodeMirror{}
			s.byInfo[info] = mirror
			s.Nodes, s.mirrors, s.generations, s.vitals = append(s.Nodes, info), append(s.mirrors, mirror), append(s.generations, unread), append(s.vitals, Vitals{})
		}
		mirror.listedIn = s.NodeVersion
	}
	for position := len(s.Nodes) - 1; len(s.Nodes) > len(nodes); position-- {
		if s.mirrors[position].listedIn == s.NodeVersion {
			continue
		}
		last := len(s.Nodes) - 1
		delete(s.byInfo, s.Nodes[position])
		s.withClaims.Delete(s.Nodes[position].(*framework.NodeInfo))
		s.setPods(position, nil, changes)
		s.setPods(last, nil, changes)
		s.images.forget(last)
		s.mirrors[last].node = nil
		s.Nodes[position], s.mirrors[position], s.generations[position] = s.Nodes[last], s.mirrors[last], unread
		s.Nodes, s.mirrors, s.generations, s.vitals = s.Nodes[:last], s.mirrors[:last], s.generations[:last], s.vitals[:last]
	}
}

func (s *Snapshot) readNode(position int) (relabelled bool) {
	info, mirror, vitals := s.Nodes[position], s.mirrors[position], &s.vitals[position]
	s.generations[position] = info.GetGeneration()
	vitals.readResources(info)
	if mirror.hiddenClaims = nil; len(info.GetPVCRefCounts()) > 0 {
		s.withClaims.Insert(info.(*framework.NodeInfo))
	}
	node := info.Node()
	if node == mirror.node {
		return false
	}
	mirror.node = node
	s.images.update(position, info)
	if restrictions := restrictionsOf(node); restrictions != vitals.Restrictions {
		vitals.Restrictions = restrictions
		s.NodeVersion++
	}
	if relabelled = mirror.labelled == nil || !maps.Equal(node.Labels, mirror.labelled.Labels); relabelled {
		mirror.labelled = labelledNode(node.Name, node.Labels)
	}
	return relabelled
}

func (s *Snapshot) updateTopology(zoneKeys []string) {
	labelled := make([]*v1.Node, len(s.mirrors))
	for position, mirror := range s.mirrors {
		labelled[position] = mirror.labelled
	}
	if s.Topology == nil {
		s.Topology = reach.NewTopology(nil, zoneKeys)
	}
	s.Topology, s.selections.known = s.Topology.With(labelled), nil
	s.NodeVersion++
}

func (s *Snapshot) setPods(position int, infos []fwk.PodInfo, changes *Changes) {
	mirror, vitals := s.mirrors[position], &s.vitals[position]
	// The scheduler appends a new pod, and fills the place of one that goes with the last, so few are out of step.
	gone := map[fwk.PodInfo]*Placed{}
	for i, placed := range mirror.pods {
		if i >= len(infos) || infos[i] != placed.Info() {
			gone[placed.Info()], mirror.pods[i] = placed, nil
		}
	}
	if more := len(infos) - len(mirror.pods); more > 0 {
		mirror.pods = append(mirror.pods, make([]*Placed, more)...)
	}
	mirror.pods, mirror.byImportance = mirror.pods[:len(infos)], nil
	for i, info := range infos {
		if mirror.pods[i] != nil {
			continue
		}
		if mirror.pods[i] = gone[info]; mirror.pods[i] != nil {
			delete(gone, info)
			continue
		}
		pod, placed := info.GetPod(), &Placed{info, int32(position), corehelpers.PodPriority(info.GetPod())}
		mirror.pods[i], s.byUID[pod.UID], changes.Pods = placed, placed, append(changes.Pods, pod)
		s.Pods.Add(placed, position, info)
		vitals.count(pod, 1)
	}
	for info, placed := range gone {
		pod := info.GetPod()
		if s.byUID[pod.UID] == placed {
			delete(s.byUID, pod.UID)
		}
		s.Pods.Remove(placed)
		vitals.count(pod, -1)
		changes.Pods, changes.Leaving = append(changes.Pods, pod), append(changes.Leaving, pod)
	}
	vitals.LowestPriority = math.MaxInt32
	for _, placed := range mirror.pods {
		vitals.LowestPriority = min(vitals.LowestPriority, placed.priority)
	}
}
