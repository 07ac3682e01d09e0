package room

import (
	"iter"
	"math"
	"slices"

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
}

type settledKey struct {
	position  int
	staysFrom int32
}

func newNodes(view *podview.View) *nodes {
	return &nodes{
		view: view, settled: map[settledKey]fwk.NodeInfo{}, needs: map[members.Needs]*needs{},
		options: map[optionsKey]*options{}, kinds: map[kindKey]*kind{},
	}
}

// at returns a node without its terminating pods, and without those below a priority.
func (n *nodes) at(position int, staysFrom int32) fwk.NodeInfo {
	if staysFrom == evictsNobody && !n.view.HasTerminating(position) {
		return n.view.Nodes[position]
	}
	key := settledKey{position, staysFrom}
	if n.settled[key] == nil {
		n.settled[key] = settle(n.view.Nodes[position], staysFrom)
	}
	return n.settled[key]
}

func settle(node fwk.NodeInfo, staysFrom int32) fwk.NodeInfo {
	leaves := func(info fwk.PodInfo) bool {
		return info.GetPod().DeletionTimestamp != nil || corehelpers.PodPriority(info.GetPod()) < staysFrom
	}
	if !slices.ContainsFunc(node.GetPods(), leaves) {
		return node
	}
	settled := framework.NewNodeInfo()
	settled.SetNode(node.Node())
	for _, info := range node.GetPods() {
		if !leaves(info) {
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
