package simulate

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/controller"
	"k8s.io/utils/third_party/forked/golang/btree"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/quorum"
)

// mostReshuffled is the most pods whose ties a replay decides anew at each step. A larger Deployment draws its lots once.
const mostReshuffled = 100

// standing is all that decides whether a rollout may remove a pod.
type standing struct{ current, serving bool }

var standings = [...]standing{{false, false}, {false, true}, {true, false}, {true, true}}

// candidate is a pod with what ranks it: how many of its Deployment's are on its node, and then its lot in a replay.
type candidate struct {
	pod         *v1.Pod
	onNode, lot int
}

func (c candidate) goesBefore(other candidate) bool {
	ranked := controller.ActivePodsWithRanks{Pods: []*v1.Pod{c.pod, other.pod}, Rank: []int{c.onNode, other.onNode}}
	return ranked.Less(0, 1) || (!ranked.Less(1, 0) && cmp.Or(cmp.Compare(c.lot, other.lot), byName(other.pod, c.pod)) < 0)
}

// lane holds pods that keep their order when their node gains or loses one.
type lane struct {
	node string
	standing
}

// deletionOrder has a Deployment's pods in the order in which its ReplicaSets delete them.
type deletionOrder struct {
	// hash is the current revision's.
	hash string
	// surplus is true if the current revision has too many pods. If not, it never comes to, and they need no order.
	surplus bool
	// pods and lots are by the pod's name.
	pods   map[string]*v1.Pod
	lots   map[string]int
	count  map[standing]int
	onNode map[string]int
	lanes  map[lane]*btree.BTree[candidate]
	// heads holds the first of each lane.
	heads map[standing]*btree.BTree[candidate]
	// stale names the pods that have changed. They are read at the next step, as a ReplicaSet ranks once for all that it deletes.
	stale []string
}

func (w *world) deletionOrderOf(d *appsv1.Deployment, hash string) *deletionOrder {
	o := w.deletionOrders[deploymentRef(d)]
	if o == nil || o.hash != hash || (w.chance != nil && len(o.pods) <= mostReshuffled) {
		o = w.newDeletionOrder(d, hash)
		w.deletionOrders[deploymentRef(d)] = o
	}
	for _, name := range o.stale {
		if was := o.pods[name]; was != nil {
			o.remove(was)
		}
		if pod := w.pod(d.Namespace, name); pod != nil && workloadOf(pod) == deploymentRef(d) {
			o.add(pod)
		}
	}
	o.stale, w.hadChoice = nil, w.hadChoice || len(o.pods) > 1
	return o
}

func (w *world) newDeletionOrder(d *appsv1.Deployment, hash string) *deletionOrder {
	o := &deletionOrder{
		hash: hash, pods: map[string]*v1.Pod{}, lots: map[string]int{}, count: map[standing]int{}, onNode: map[string]int{},
		lanes: map[lane]*btree.BTree[candidate]{}, heads: map[standing]*btree.BTree[candidate]{},
	}
	for _, s := range standings {
		o.heads[s] = btree.New(treeDegree, candidate.goesBefore)
	}
	pods, current := w.livePodsOf(d), int32(0)
	for _, pod := range pods {
		if o.standingOf(pod).current {
			current++
		}
	}
	o.surplus = current > *d.Spec.Replicas
	for i, pod := range pods {
		if w.chance != nil {
			o.lots[pod.Name] = i
		}
		o.add(pod)
	}
	return o
}

// livePodsOf returns a Deployment's pods in the order that decides their ties.
func (w *world) livePodsOf(d *appsv1.Deployment) []*v1.Pod {
	pods := slices.DeleteFunc(w.podsOf(deploymentRef(d)), func(pod *v1.Pod) bool { return pod.DeletionTimestamp != nil })
	slices.SortFunc(pods, func(a, b *v1.Pod) int { return byName(b, a) })
	w.shuffle(pods)
	return pods
}

// newestOf returns, of a Deployment's youngest pods, the one that would be deleted first. It may return nil.
func (w *world) newestOf(d *appsv1.Deployment) *v1.Pod {
	pods, onNode := w.livePodsOf(d), map[string]int{}
	for _, pod := range pods {
		onNode[pod.Spec.NodeName]++
	}
	var newest candidate
	for i, pod := range pods {
		c := candidate{pod, onNode[pod.Spec.NodeName], i}
		if i == 0 || newest.pod.CreationTimestamp.Before(&pod.CreationTimestamp) || (newest.pod.CreationTimestamp.Equal(&pod.CreationTimestamp) && c.goesBefore(newest)) {
			newest = c
		}
	}
	return newest.pod
}

func (o *deletionOrder) standingOf(pod *v1.Pod) standing {
	return standing{pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] == o.hash, quorum.Serves(pod)}
}

func (o *deletionOrder) add(pod *v1.Pod) {
	o.pods[pod.Name] = pod
	o.count[o.standingOf(pod)]++
	o.edit(pod, (*btree.BTree[candidate]).ReplaceOrInsert, 1)
}

func (o *deletionOrder) remove(pod *v1.Pod) {
	delete(o.pods, pod.Name)
	o.count[o.standingOf(pod)]--
	o.edit(pod, (*btree.BTree[candidate]).Delete, -1)
}

// pop returns the first pod that is allowed to go, or nil. It stays in the counts until the next step.
func (o *deletionOrder) pop(allowed func(standing) bool) *v1.Pod {
	var first candidate
	for _, s := range standings {
		if head, ok := o.heads[s].Min(); ok && allowed(s) && (first.pod == nil || head.goesBefore(first)) {
			first = head
		}
	}
	if first.pod != nil {
		o.edit(first.pod, (*btree.BTree[candidate]).Delete, 0)
	}
	return first.pod
}

// treeEdit is an insertion or a deletion.
type treeEdit func(*btree.BTree[candidate], candidate) (candidate, bool)

// edit changes a pod's lane and its node's count, and ranks that node's lanes again.
func (o *deletionOrder) edit(pod *v1.Pod, change treeEdit, more int) {
	own := lane{pod.Spec.NodeName, o.standingOf(pod)}
	if o.lanes[own] == nil {
		o.lanes[own] = btree.New(treeDegree, candidate.goesBefore)
	}
	o.editHeads(own.node, (*btree.BTree[candidate]).Delete)
	if !own.current || o.surplus {
		change(o.lanes[own], candidate{pod: pod, lot: o.lots[pod.Name]})
	}
	o.onNode[own.node] += more
	o.editHeads(own.node, (*btree.BTree[candidate]).ReplaceOrInsert)
}

func (o *deletionOrder) editHeads(node string, change treeEdit) {
	for _, s := range standings {
		if pods := o.lanes[lane{node, s}]; pods != nil && pods.Len() > 0 {
			head, _ := pods.Min()
			head.onNode = o.onNode[node]
			change(o.heads[s], head)
		}
	}
}
