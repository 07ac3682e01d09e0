package room

import (
	"iter"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/podview"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// evictsNobody is the priority from which pods stay, for a seat that does not preempt.
const evictsNobody = math.MinInt32

// nodes shows the nodes as a returning member will find them, and remembers what the plans of one cycle share.
type nodes struct {
	view    *podview.View
	settled map[settledKey]fwk.NodeInfo
	needs   map[members.Needs]*needs
	options map[optionsKey]*options
	kinds   map[kindKey]*kind
	self    *kind
	// nominated holds the other pods for which a node is being kept, by position.
	nominated map[int][]*v1.Pod
}

type settledKey struct {
	position  int
	staysFrom int32
}

func newNodes(view *podview.View) *nodes {
	nominated := map[int][]*v1.Pod{}
	for _, pod := range view.Nominated() {
		if position, ok := view.Topology.Position(pod.Status.NominatedNodeName); ok {
			nominated[position] = append(nominated[position], pod)
		}
	}
	return &nodes{
		view: view, nominated: nominated, settled: map[settledKey]fwk.NodeInfo{}, needs: map[members.Needs]*needs{},
		options: map[optionsKey]*options{}, kinds: map[kindKey]*kind{},
	}
}

// at returns a node with its nominated pods, and without the terminating ones and those below a priority.
func (n *nodes) at(position int, staysFrom int32) fwk.NodeInfo {
	if staysFrom == evictsNobody && !n.view.HasTerminating(position) && n.nominated[position] == nil {
		return n.view.Nodes[position]
	}
	key := settledKey{position, staysFrom}
	if n.settled[key] == nil {
		node := n.view.Nodes[position]
		if n.nominated[position] != nil {
			node = node.Snapshot()
		}
		for _, pod := range n.nominated[position] {
			info, _ := framework.NewPodInfo(pod) // a term that cannot be parsed repels nobody
			node.AddPodInfo(info)
		}
		n.settled[key] = settle(node, staysFrom)
	}
	return n.settled[key]
}

// nominatedRepels reports whether a pod that is nominated to the node has anti-affinity with a kind.
func (n *nodes) nominatedRepels(k *kind, position int) bool {
	if n.nominated[position] == nil {
		return false
	}
	for _, info := range n.at(position, evictsNobody).GetPods() {
		if info.GetPod().Spec.NodeName == "" {
			for range n.view.Conflicts(k.info, info) {
				return true
			}
		}
	}
	return false
}

func settle(node fwk.NodeInfo, staysFrom int32) fwk.NodeInfo {
	return Without(node, func(pod *v1.Pod) bool {
		return pod.DeletionTimestamp != nil || corehelpers.PodPriority(pod) < staysFrom
	})
}

// Without returns a node as it is once some of its pods have left.
func Without(node fwk.NodeInfo, leaves func(*v1.Pod) bool) fwk.NodeInfo {
	if !slices.ContainsFunc(node.GetPods(), func(info fwk.PodInfo) bool { return leaves(info.GetPod()) }) {
		return node
	}
	settled := framework.NewNodeInfo()
	settled.SetNode(node.Node())
	for _, info := range node.GetPods() {
		if !leaves(info.GetPod()) {
			settled.AddPodInfo(info)
		}
	}
	return settled
}

// options lists, as far as it has been asked, the nodes of a home that have room for one more pod with some needs.
type options struct {
	optionsKey
	nodes   *nodes
	found   []int
	scanned int
	// next is where the last search succeeded; the nodes before it are likely to be taken.
	next int
}

type optionsKey struct {
	needs     *needs
	home      *reach.Set
	staysFrom int32
}

func (n *nodes) optionsFor(key optionsKey) *options {
	if n.options[key] == nil {
		n.options[key] = &options{optionsKey: key, nodes: n}
	}
	return n.options[key]
}

// all yields each option's number and node, starting at next.
func (o *options) all() iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		start := o.next
		for i := start; i < len(o.found) || o.findAnother(); i++ {
			if !yield(i, o.found[i]) {
				return
			}
		}
		for i := range start {
			if !yield(i, o.found[i]) {
				return
			}
		}
	}
}

func (o *options) findAnother() bool {
	for o.scanned < len(o.home.Nodes) {
		position := o.home.Nodes[o.scanned]
		o.scanned++
		if o.needs.fitsOn(o.nodes.at(position, o.staysFrom), nil) && o.needs.access.Admits(position) {
			o.found = append(o.found, position)
			return true
		}
	}
	return false
}
