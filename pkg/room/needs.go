package room

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// needs is what a pod takes of a node. NodeResourcesFit cannot be asked instead: it wants
// a copy of the node for each combination of pods, and a plan tries thousands.
type needs struct {
	pod      *v1.Pod
	total    fwk.Resource
	requests []request
	ports    []v1.ContainerPort
	taken    fwk.HostPortInfo
	priority int32
	access   snapshot.Access
}

type request struct {
	name   v1.ResourceName
	amount int64
}

func newNeeds(at seats.Moment, info fwk.PodInfo) *needs {
	pod := info.GetPod()
	n := &needs{pod: pod, total: info.CalculateResource().Resource, ports: util.GetHostPorts(pod), priority: corehelpers.PodPriority(pod), access: at.AccessOf(pod)}
	n.requests, n.taken = requestsIn(n.total), snapshot.PortsOf(pod)
	return n
}

func requestsOf(list v1.ResourceList) []request { return requestsIn(framework.NewResource(list)) }

// requestsIn leaves out what is not asked for.
func requestsIn(total fwk.Resource) []request {
	all := []request{{v1.ResourceCPU, total.GetMilliCPU()}, {v1.ResourceMemory, total.GetMemory()}, {v1.ResourceEphemeralStorage, total.GetEphemeralStorage()}}
	for name, amount := range total.GetScalarResources() {
		all = append(all, request{name, amount})
	}
	return slices.DeleteFunc(all, func(r request) bool { return r.amount <= 0 })
}

// fitsOn reports whether the pod fits beside the node's own pods and some planned ones.
func (n *needs) fitsOn(node fwk.NodeInfo, planned []*needs) bool {
	if len(node.GetPods())+len(planned) >= node.GetAllocatable().GetAllowedPodNumber() || snapshot.AnyTaken(n.ports, node.GetUsedPorts()) {
		return false
	}
	for _, r := range n.requests {
		if free(node, r.name, planned) < r.amount {
			return false
		}
	}
	return !slices.ContainsFunc(planned, func(other *needs) bool { return snapshot.AnyTaken(n.ports, other.taken) })
}

func free(node fwk.NodeInfo, name v1.ResourceName, planned []*needs) int64 {
	left := snapshot.Free(node, name)
	for _, other := range planned {
		left -= snapshot.Amount(other.total, name)
	}
	return left
}
