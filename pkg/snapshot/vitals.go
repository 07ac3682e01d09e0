package snapshot

import (
	"hash/maphash"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
)

// Vitals is what a scan of all nodes needs to know of each, without following pointers.
type Vitals struct {
	Allocatable, Free Amounts
	// Restrictions is the same for nodes with the same taints and cordon, and zero for a node with neither.
	Restrictions uint64
	// Load is the share of the node's CPU and memory that is requested.
	Load           float32
	LowestPriority int32

	podIPs, terminating int32
}

// Amounts holds the resources that every node has: CPU in thousandths, memory, ephemeral storage and pods.
type Amounts [4]int64

// AmountsOf counts so many pods.
func AmountsOf(of fwk.Resource, pods int) Amounts {
	return Amounts{of.GetMilliCPU(), of.GetMemory(), of.GetEphemeralStorage(), int64(pods)}
}

// commonResources names the Amounts that are not a count of pods.
var commonResources = [...]v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory, v1.ResourceEphemeralStorage}

// Capacity returns a function that gives how much of a resource a node has allocatable, and how much of that is free.
func (s *Snapshot) Capacity(name v1.ResourceName) func(position int) (allocatable, free int64) {
	if i := slices.Index(commonResources[:], name); i >= 0 {
		return func(position int) (int64, int64) {
			return s.vitals[position].Allocatable[i], s.vitals[position].Free[i]
		}
	}
	return func(position int) (int64, int64) {
		return Amount(s.Nodes[position].GetAllocatable(), name), Free(s.Nodes[position], name)
	}
}

// Plus adds each resource.
func (a Amounts) Plus(b Amounts) Amounts {
	return Amounts{a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]}
}

// Minus subtracts each resource.
func (a Amounts) Minus(b Amounts) Amounts {
	return Amounts{a[0] - b[0], a[1] - b[1], a[2] - b[2], a[3] - b[3]}
}

// Exceeding has a bit for each resource of which some is asked for, and more than there is.
func (a *Amounts) Exceeding(there *Amounts) (bits uint64) {
	for i, amount := range a {
		if amount > 0 && amount > there[i] {
			bits |= 1 << i
		}
	}
	return bits
}

func (v *Vitals) readResources(node fwk.NodeInfo) {
	used, has := node.GetNonZeroRequested(), node.GetAllocatable()
	v.Allocatable = AmountsOf(has, has.GetAllowedPodNumber())
	v.Free = v.Allocatable.Minus(AmountsOf(node.GetRequested(), len(node.GetPods())))
	v.Load = (float32(used.GetMilliCPU()+1)/float32(has.GetMilliCPU()+1) + float32(used.GetMemory()+1)/float32(has.GetMemory()+1)) / 2
}

// count adds a pod, or with -1 takes it away.
func (v *Vitals) count(pod *v1.Pod, sign int32) {
	if !pod.Spec.HostNetwork {
		v.podIPs += sign
	}
	if pod.DeletionTimestamp != nil {
		v.terminating += sign
	}
}

var seed = maphash.MakeSeed()

func restrictionsOf(node *v1.Node) (hash uint64) {
	if node.Spec.Unschedulable {
		hash = 1
	}
	for _, taint := range node.Spec.Taints {
		taint.TimeAdded = nil
		hash = 31*hash + maphash.Comparable(seed, taint)
	}
	return hash
}
