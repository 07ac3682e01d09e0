package simulate

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// Stranded is a member that can run nowhere once its node is gone, not even on an empty replacement.
type Stranded struct {
	Namespace string `json:"namespace"`
	// Name is the pod's, else the member's, else the claim's.
	Name string `json:"name"`
	Node string `json:"node"`
	// LostClaims are those whose data goes with the node.
	LostClaims []string `json:"lostClaims,omitempty"`
	// Finding is nil for a member that has no pod on the node.
	*diagnosis.Finding
}

// examine looks at the pods of a drained node that run nowhere else: Pending, not yet made again, or kept by a budget.
// It records those that are stranded, and reports whether one more node would give any of the others a place.
func (w *world) examine(node string, drained []*v1.Pod) (needsNode bool) {
	var homeless []*v1.Pod
	for _, pod := range drained {
		if next := w.successorOf(pod); next != nil {
			homeless = append(homeless, next)
		}
	}
	if len(homeless) == 0 {
		return false
	}
	w.rehearse(func() {
		for _, pod := range homeless {
			w.put(pod)
			w.prepareClaims(pod)
		}
		if homeless = slices.DeleteFunc(homeless, w.bindIfItFits); len(homeless) == 0 {
			return
		}
		w.addNodeLike(node, node+"-new")
		left := slices.DeleteFunc(slices.Clone(homeless), func(pod *v1.Pod) bool { return w.place(pod) != nil })
		needsNode = len(left) < len(homeless)
		if len(left) > 0 {
			w.check(w.box.Remove(&v1.Node{Name: node}))
		}
		// No later node can take a pod whose data is lost, so it is not tried on each of them.
		hopeless := sets.New[*v1.Pod]()
		for _, pod := range left {
			if w.strand(pod, node) {
				hopeless.Insert(pod)
			}
		}
		w.stuck = slices.DeleteFunc(w.stuck, func(s streak[likeness]) bool { return hopeless.Has(s.pods[0]) })
	})
	return needsNode
}

// successorOf returns the pod that waits for a node in a drained one's place, or that would. It is nil if there is no such need.
func (w *world) successorOf(pod *v1.Pod) *v1.Pod {
	current, move := w.pod(pod.Namespace, pod.Name), w.moves[cache.MetaObjectToName(pod)]
	switch {
	case current != nil && current.Spec.NodeName == "":
		return current
	case metav1.GetControllerOfNoCopy(pod) != nil && (w.exists(pod) || (current == nil && move != nil && move.Outcome == Waiting)):
		return w.withNamedNode(w.box.Recreated(pod))
	}
	return nil
}

func (w *world) bindIfItFits(pod *v1.Pod) bool {
	placement := w.place(pod)
	if placement == nil {
		return false
	}
	for _, victim := range placement.Victims {
		w.check(w.box.Remove(victim))
	}
	return w.check(w.box.Bind(w.ctx, pod, placement.Node))
}

// strand is for a pod that an empty node does not help, once its own is gone. It reports whether the pod loses data.
func (w *world) strand(pod *v1.Pod, node string) bool {
	finding := w.findingFor(pod)
	if finding == nil {
		w.assumeOf(workloadOf(pod), "it can bear to have a pod Pending until the drained node is deleted, which no surge node prevents")
		return false
	}
	stranded := Stranded{Namespace: pod.Namespace, Name: pod.Name, Node: node, Finding: finding}
	moment, err := w.box.Moment()
	if !w.check(err) {
		return false
	}
	for name := range reach.ClaimNames(pod) {
		if claim := w.box.Claim(pod.Namespace, name); claim != nil && len(moment.Topology.Home(w.box.Index.Volumes.Locate(claim)).Nodes) == 0 {
			stranded.LostClaims = append(stranded.LostClaims, name)
		}
	}
	w.stranded = append(w.stranded, stranded)
	if move := w.moves[cache.MetaObjectToName(pod)]; len(stranded.LostClaims) > 0 && move != nil && move.Outcome == Pending {
		move.Finding = finding
	}
	return len(stranded.LostClaims) > 0
}

// latestStranded keeps only the last finding about a pod: a member that was down at first may have come back since.
func (w *world) latestStranded() []Stranded {
	latest, examined := []Stranded{}, sets.New[cache.ObjectName]()
	for _, s := range slices.Backward(w.stranded) {
		if name := cache.NewObjectName(s.Namespace, s.Name); !examined.Has(name) {
			if latest = append(latest, s); s.Finding != nil {
				examined.Insert(name)
			}
		}
	}
	slices.Reverse(latest)
	return latest
}

// strandUndrained finds the data that no drain would show to be lost: on the local disk of a member that is down or scaled away,
// or of no member at all, and in a directory of the node that a pod would start without.
func (w *world) strandUndrained(pool labels.Selector) {
	moment, err := w.box.Moment()
	if !w.check(err) {
		return
	}
	seen := sets.New[types.UID]()
	strand := func(namespace, name string, pod *v1.Pod, claims []reach.Claim) {
		stranded, drained := Stranded{Namespace: namespace, Name: name}, pod != nil && pod.Spec.NodeName != "" && metav1.GetControllerOfNoCopy(pod) != nil
		for _, claim := range claims {
			seen.Insert(claim.UID)
			position, found := reach.None, false
			if home := moment.Topology.Home(claim); home.Local() && !drained {
				position, found = home.Nodes[0], true
			} else if claim.StaysBehind() && pod != nil {
				position, found = moment.Topology.Position(pod.Spec.NodeName)
			}
			if found && pool.Matches(labels.Set(moment.Topology.Node(position).Labels)) {
				stranded.Node, stranded.LostClaims = moment.Topology.Node(position).Name, append(stranded.LostClaims, claim.Name)
			}
		}
		if stranded.Node != "" {
			w.stranded = append(w.stranded, stranded)
		}
	}
	for _, m := range w.box.Index.All() {
		strand(m.Group.Namespace, m.Name, m.Pod(), m.Claims)
	}
	claims, _ := w.box.Informers.Core().V1().PersistentVolumeClaims().Lister().List(labels.Everything()) // listing a store cannot fail
	for _, claim := range claims {
		if !seen.Has(claim.UID) && len(w.box.Index.Mounters(claim)) == 0 {
			strand(claim.Namespace, claim.Name, nil, []reach.Claim{w.box.Index.Volumes.Locate(claim)})
		}
	}
	slices.SortFunc(w.stranded, func(a, b Stranded) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}
