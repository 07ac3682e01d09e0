package quorum

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/utils/ptr"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
)

// mostUnmade bounds the work for a StatefulSet with absurd replicas. It has lost its quorum well before that.
const mostUnmade = 10_000

// Survey reads groups from a cluster. It is good for as long as its Moment.
type Survey struct {
	seats.Moment
	Index     *members.Index
	Informers informers.SharedInformerFactory
}

// Groups returns those of a namespace, or of all if that is empty, in order. A lone pod is one only if it has a claim.
func (s Survey) Groups(namespace string) (groups []Group) {
	all := slices.DeleteFunc(s.Index.All(), func(m *members.Member) bool { return namespace != "" && m.Group.Namespace != namespace })
	byRef := map[members.Ref][]*members.Member{}
	for _, m := range slices.Concat(all, s.unmade(namespace, all), s.podless(namespace, all)) {
		if m.Group.Replicated() || (m.Group.Solitary() && m.Stateful() && (m.LastPod != nil || m.Expectation == members.Expected)) {
			byRef[m.Group] = append(byRef[m.Group], m)
		}
	}
	for _, ref := range slices.SortedFunc(maps.Keys(byRef), members.Ref.Compare) {
		groups = append(groups, s.groupOf(ref, byRef[ref]))
	}
	return groups
}

// Again returns the present state of a group's members that have a pod or a claim.
func (s Survey) Again(was Group) Group {
	all := s.Index.InGroup(was.Ref)
	for _, part := range was.Parts {
		all = append(all, s.Index.InGroup(part)...)
	}
	was.Members = s.groupOf(was.Ref, all).Members
	return was
}

// unmade returns the replicas that StatefulSets want and that have neither a pod nor a claim, as when OrderedReady waits.
func (s Survey) unmade(namespace string, made []*members.Member) (unmade []*members.Member) {
	bySet := map[members.Ref]map[int]*members.Member{}
	for _, m := range made {
		if m.Set != nil {
			if bySet[m.Workload] == nil {
				bySet[m.Workload] = map[int]*members.Member{}
			}
			bySet[m.Workload][m.Ordinal] = m
		}
	}
	sets, _ := s.Informers.Apps().V1().StatefulSets().Lister().StatefulSets(namespace).List(labels.Everything()) // listing a store cannot fail
	for _, set := range slices.DeleteFunc(sets, func(set *appsv1.StatefulSet) bool { return set.DeletionTimestamp != nil }) {
		workload := members.Ref{Namespace: set.Namespace, Kind: members.KindStatefulSet, Name: set.Name}
		sibling := &members.Member{Group: workload}
		for ordinal := range min(int(ptr.Deref(set.Spec.Replicas, 1)), len(bySet[workload])+mostUnmade) {
			if m := bySet[workload][ordinal]; m != nil {
				sibling = m
				continue
			}
			unmade = append(unmade, &members.Member{
				Name: members.PodName(set, members.FirstOrdinal(set)+ordinal), Group: sibling.Group, Family: sibling.Family, Workload: workload,
				Set: set, Ordinal: ordinal, Scheduler: set.Spec.Template.Spec.SchedulerName, Expectation: members.Expected,
			})
		}
	}
	return unmade
}

// podless returns the replicas of the Deployments that have no pod at all, as when a quota refuses them.
func (s Survey) podless(namespace string, made []*members.Member) (missing []*members.Member) {
	hasPods := map[members.Ref]bool{}
	for _, m := range made {
		hasPods[members.Ref{Namespace: m.Group.Namespace, Kind: members.KindDeployment, Name: m.Deployment}] = true
	}
	deployments, _ := s.Informers.Apps().V1().Deployments().Lister().Deployments(namespace).List(labels.Everything()) // listing a store cannot fail
	for _, d := range deployments {
		ref := members.Ref{Namespace: d.Namespace, Kind: members.KindDeployment, Name: d.Name}
		for i := 0; !hasPods[ref] && d.DeletionTimestamp == nil && i < min(int(ptr.Deref(d.Spec.Replicas, 1)), mostUnmade); i++ {
			missing = append(missing, &members.Member{Name: fmt.Sprint("replica ", i+1), Group: ref, Workload: ref, Ordinal: i, Expectation: members.Expected})
		}
	}
	return missing
}

func (s Survey) groupOf(ref members.Ref, all []*members.Member) Group {
	g := Group{Ref: ref}
	for _, m := range all {
		g.Members = append(g.Members, s.memberOf(m))
	}
	slices.SortFunc(g.Members, func(a, b Member) int { return cmp.Or(a.Ordinal-b.Ordinal, cmp.Compare(a.Name, b.Name)) })
	if i := slices.IndexFunc(g.Members, func(m Member) bool { return m.Pod() != nil }); i >= 0 {
		g.Together = s.Index.StaysTogether(g.Members[i].Pod(), ref)
	}
	return g
}

func (s Survey) memberOf(of *members.Member) Member {
	location, pod := s.Locate(of), of.Pod()
	m := Member{Member: of, State: location.State}
	if location.Zone != reach.None {
		m.Zone = s.Topology.Zones().Names[location.Zone]
	}
	if m.State == seats.Present || (location.Home != nil && location.Home.Local()) {
		m.Node = s.Topology.Node(location.Node).Name
	}
	needed := m.State.Counts() || (m.State == seats.Unplaced && (m.Wanted() || m.HasLivePod() || m.Workload.Kind == members.KindDeployment))
	switch {
	case !needed || (pod != nil && !members.LongRunning(pod) && !m.Stateful()):
	case pod == nil || pod.Spec.NodeName == "":
		m.Health = Missing
	default:
		// Its pods stay Ready for a while after a node has failed.
		if m.Health, m.NodeDown = Unready, s.isDown(pod.Spec.NodeName); Serves(pod) && members.LongRunning(pod) && !m.NodeDown {
			m.Health = Ready
		}
	}
	return m
}

func (s Survey) isDown(name string) bool {
	node, err := s.Informers.Core().V1().Nodes().Lister().Get(name)
	return err != nil || slices.ContainsFunc(node.Status.Conditions, func(c v1.NodeCondition) bool { return c.Type == v1.NodeReady && c.Status != v1.ConditionTrue })
}
