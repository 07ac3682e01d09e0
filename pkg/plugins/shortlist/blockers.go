package shortlist

import (
	"k8s.io/apimachinery/pkg/util/sets"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// blockers are the pods that keep a preemptor off a node whatever their size: by a host port, or by anti-affinity.
type blockers struct {
	ports     fwk.HostPortInfo
	repellers sets.Set[fwk.PodInfo]
	// hopeless is by position. Preemption evicts from one node only, and only less important pods.
	hopeless []bool
}

func findBlockers(c *cycle.Cycle) blockers {
	b := blockers{snapshot.PortsOf(c.Pod), sets.New[fwk.PodInfo](), make([]bool, len(c.Nodes))}
	priority := corehelpers.PodPriority(c.Pod)
	for pods, key := range c.Repellers(c.Info) {
		// Two of a domain's nodes that have a repeller rule out all of it.
		domains, seen := c.Topology.Domains(key), map[int]int{}
		for i, position := range pods.Keys {
			domain := domains.Of[position]
			if domain == reach.None {
				continue
			}
			if domains.Shared() {
				if seen[domain]++; seen[domain] > 2 {
					continue
				}
			}
			for _, other := range domains.Nodes[domain] {
				b.hopeless[other] = b.hopeless[other] || other != position
			}
			for _, placed := range pods.Values[i] {
				b.repellers.Insert(placed.Info())
				b.hopeless[position] = b.hopeless[position] || corehelpers.PodPriority(placed.Info().GetPod()) >= priority
			}
		}
	}
	return b
}

// has reports whether a pod must go.
func (b *blockers) has(pod *snapshot.Victim) bool {
	return snapshot.AnyTaken(pod.Ports, b.ports) || (len(b.repellers) > 0 && b.repellers.Has(pod.Info))
}
