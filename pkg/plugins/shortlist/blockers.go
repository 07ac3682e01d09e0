package shortlist

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// blockers are the pods that keep a preemptor off a node whatever their size: by a host port, or by anti-affinity.
type blockers struct {
	ports     []v1.ContainerPort
	repellers sets.Set[fwk.PodInfo]
	// hopeless is by position. Preemption evicts from one node only, and only less important pods.
	hopeless []bool
}

func findBlockers(c *cycle.Cycle) blockers {
	b := blockers{util.GetHostPorts(c.Pod), sets.New[fwk.PodInfo](), make([]bool, len(c.Nodes))}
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
func (b *blockers) has(info fwk.PodInfo) bool {
	if len(b.repellers) > 0 && b.repellers.Has(info) {
		return true
	}
	if len(b.ports) == 0 {
		return false
	}
	return slices.ContainsFunc(util.GetHostPorts(info.GetPod()), func(port v1.ContainerPort) bool {
		held := fwk.HostPortInfo{}
		held.Add(port.HostIP, string(port.Protocol), port.HostPort)
		return snapshot.AnyTaken(b.ports, held)
	})
}
