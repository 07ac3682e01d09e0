package diagnosis

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"
	deploymentutil "k8s.io/kubernetes/pkg/controller/deployment/util"
	"k8s.io/utils/ptr"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

func (e *exam) podAffinity(nodes []int) Finding {
	terms := e.Info.GetRequiredAffinityTerms()
	var selectors, keys []string
	var matched []*v1.Pod
	for _, term := range terms {
		selector := cmp.Or(term.Selector.String(), "for any pod")
		if labels.MatchesNothing(term.Selector) {
			selector = "that has no labelSelector"
		}
		selectors, keys = append(selectors, selector), append(keys, term.TopologyKey)
		if len(e.Topology.Domains(term.TopologyKey).Names) == 0 {
			return e.labelMissing(term.TopologyKey, "pod affinity", nodes)
		}
	}
	for placed := range e.Attractors(terms).All {
		if matched = append(matched, placed.Info().GetPod()); len(matched) > mostPodsNamed {
			break
		}
	}
	switch {
	case len(matched) > 0 && e.Home.Tied():
		return e.blameImmediate(e.orRebuild(Finding{Cause: AffinityExcludesVolume, Objects: podObjects(few(matched)),
			Evidence: fmt.Sprintf("%s, and the pod's affinity asks for the %s of %s", e.ties(), List(keys), e.podNames(matched))}, e.tying()...))
	case len(matched) > 0:
		return Finding{Cause: PodAffinityUnmatched, Objects: podObjects(few(matched)),
			Evidence: fmt.Sprintf("the pod's affinity asks for the %s of %s, where it selects no node", List(keys), e.podNames(matched))}
	}
	finding := Finding{Cause: PodAffinityUnmatched, Evidence: "no running pod matches the required pod affinity " + join(" and ", selectors...)}
	labelled := slices.DeleteFunc(slices.Clone(nodes), func(position int) bool {
		return !terms[0].Selector.Matches(labels.Set(e.Topology.Node(position).Labels))
	})
	if len(labelled) > 0 && !terms[0].Selector.Matches(labels.Set{}) {
		return finding.withNote("You may mean nodeAffinity: those labels are on " + e.nodes(labelled) + ", and podAffinity selects pods")
	}
	return finding.withNote("Check the selector and its namespaces")
}

func (e *exam) clearAffinity(position int) []Alternative {
	var start Alternative
	for _, term := range e.Info.GetRequiredAffinityTerms() {
		if labels.MatchesNothing(term.Selector) {
			return []Alternative{do(on(PreferAffinity))}
		}
		if e.Topology.Domains(term.TopologyKey).Of[position] == reach.None {
			start = start.then(do(e.addLabel(term.TopologyKey, position)))
		}
	}
	return []Alternative{start.then(do(on(StartMatchingPod, e.node(position)))), do(on(PreferAffinity))}
}

// conflict is the placed pods that one anti-affinity term, the pod's or theirs, keeps out of its domain.
type conflict struct {
	pods    *snapshot.Tally
	domains *reach.Domains
	taken   reach.Marks
}

func (e *exam) conflicts() []conflict {
	if e.conflicting == nil {
		e.conflicting = []conflict{}
		taken := map[*reach.Domains]reach.Marks{}
		for pods, key := range e.Repellers(e.Info) {
			domains := e.Topology.Domains(key)
			if _, known := taken[domains]; !known {
				taken[domains] = domains.Mark()
			}
			e.conflicting = append(e.conflicting, conflict{pods, domains, taken[domains].Add(pods.Keys)})
		}
	}
	return e.conflicting
}

// repellers returns up to about so many of the pods that rule out any of the nodes, and the widest key on which that happens.
func (e *exam) repellers(nodes []int, most int) (pods []*v1.Pod, key string) {
	blocked, widest := map[*reach.Domains]reach.Marks{}, 0
	for _, c := range e.conflicts() {
		if _, known := blocked[c.domains]; !known {
			blocked[c.domains] = c.domains.Mark(nodes...)
		}
		found := podsIn(c.pods, most, blocked[c.domains].Covers)
		if len(found) == 0 {
			continue
		}
		pods = append(pods, found...)
		if n := len(c.domains.Names); key == "" || n < widest || (n == widest && key == v1.LabelHostname) {
			key, widest = c.domains.Key, n
		}
	}
	return pods, key
}

// isRepelled is for a node on which the filter has not said.
func (e *exam) isRepelled(position int) bool {
	return slices.ContainsFunc(e.conflicts(), func(c conflict) bool { return c.taken.Covers(position) })
}

func (e *exam) antiAffinityAside(nodes []int) string {
	pods, _ := e.repellers(nodes, mostPodsNamed)
	return join(" with ", e.nodesAre(nodes)+" ruled out by anti-affinity", e.podNames(pods))
}

func (e *exam) antiAffinity(nodes []int) Finding {
	pods, key := e.repellers(nodes, mostPodsNamed)
	if len(pods) == 0 {
		return Finding{Cause: AntiAffinity, Evidence: "required anti-affinity with a nominated pod rules out " + e.nodes(nodes)}
	}
	finding := Finding{Cause: AntiAffinity, Objects: podObjects(few(pods)),
		Evidence: fmt.Sprintf("required anti-affinity on %s with %s rules out %s", key, e.podNames(pods), e.nodes(nodes))}
	switch deployment := e.stalledRollout(pods); {
	case deployment != nil:
		finding.Cause = RolloutDeadlock
		finding.Evidence += fmt.Sprintf(", and Deployment %s keeps its old pods until this one runs, because its maxUnavailable comes to 0", deployment.Name)
		return finding
	case slices.ContainsFunc(pods, isTerminating):
		return finding
	case e.Home.Fixes(key) && e.vacate(pods, key, nodes[0]) == nil:
		finding = e.orRebuild(finding, e.tying()...)
	}
	return e.blameClaims(finding)
}

// beingVacated prefers the nodes from which a terminating pod repels this one, and then those that an old revision has.
func (e *exam) beingVacated(nodes []int) []int {
	old := e.OtherRevisions()
	for _, leaving := range []struct {
		// mayBeOn spares the look at each pod.
		mayBeOn func(position int) bool
		is      func(*v1.Pod) bool
	}{
		{e.HasTerminating, isTerminating},
		{func(position int) bool { return old.OnNode.Get(position).Present > 0 }, e.Self.IsOtherRevision},
	} {
		var found []int
		for _, c := range e.conflicts() {
			for i, at := range c.pods.Keys {
				if len(found) < nodesAsked && c.domains.Of[at] != reach.None && leaving.mayBeOn(at) &&
					slices.ContainsFunc(c.pods.Values[i], func(placed *snapshot.Placed) bool { return leaving.is(placed.Info().GetPod()) }) {
					found = append(found, slices.DeleteFunc(slices.Clone(c.domains.Nodes[c.domains.Of[at]]), func(position int) bool {
						_, blocked := slices.BinarySearch(nodes, position)
						return !blocked || e.troubled(position)
					})...)
				}
			}
		}
		if len(found) > 0 {
			slices.Sort(found)
			return slices.Compact(found)
		}
	}
	return nodes
}

func (e *exam) clearAntiAffinity(position int) []Alternative {
	pods, key := e.repellers([]int{position}, math.MaxInt)
	if len(pods) == 0 {
		return nil
	}
	if e.waitsOnlyForOldPods(pods) {
		return e.allowUnavailable()
	}
	ways := e.vacate(pods, key, position)
	if len(e.Info.GetRequiredAntiAffinityTerms()) == 0 || allTerminating(pods) {
		return ways
	}
	// Anti-affinity is symmetric, and a running pod keeps the terms that it started with.
	prefer := do(on(PreferAntiAffinity))
	if i := slices.IndexFunc(pods, func(pod *v1.Pod) bool {
		return slices.ContainsFunc(e.Find(pod).Info().GetRequiredAntiAffinityTerms(), func(term fwk.AffinityTerm) bool { return e.Matches(term, e.Pod) })
	}); i >= 0 {
		prefer = prefer.but(e.nameFromHere(pods[i]) + " repels the pod too, until it is made again without its own term")
	}
	return append(ways, prefer)
}

func (e *exam) antiAffinityShortfall(nodes []int) (key string, count int) {
	pods, key := e.repellers(nodes[:min(len(nodes), nodesAsked)], mostPodsNamed)
	repelsItsKind := catalog.AnyMaySelect(e.Info.GetRequiredAntiAffinityTerms(), e.Pod)
	if count = 1; repelsItsKind && len(pods) > 0 && e.stalledRollout(pods) == nil {
		count = e.stillToPlace()
	}
	return cmp.Or(key, v1.LabelHostname), count
}

func (e *exam) allowUnavailable() []Alternative {
	return []Alternative{do(Step{Action: AllowUnavailable, Objects: []Object{{members.KindDeployment, e.Pod.Namespace, e.Self.Deployment}}, Value: 1})}
}

// stalledRollout returns the pod's Deployment if the pods in the way are its old ones and it will not remove any.
func (e *exam) stalledRollout(inTheWay []*v1.Pod) *appsv1.Deployment {
	deployment, err := e.deployments.Deployments(e.Pod.Namespace).Get(e.Self.Deployment)
	if err != nil || !KeepsAllOldPods(deployment) || slices.ContainsFunc(inTheWay, isTerminating) {
		return nil
	}
	if slices.ContainsFunc(inTheWay, e.Self.IsOtherRevision) {
		return deployment
	}
	return nil
}

// waitsOnlyForOldPods reports whether all the pods in the way are ones that a stalled rollout keeps.
func (e *exam) waitsOnlyForOldPods(inTheWay []*v1.Pod) bool {
	return e.stalledRollout(inTheWay) != nil && !slices.ContainsFunc(inTheWay, func(pod *v1.Pod) bool { return !e.Self.IsOtherRevision(pod) })
}

// KeepsAllOldPods reports whether a rollout removes no old pod before a new one is available.
func KeepsAllOldPods(deployment *appsv1.Deployment) bool {
	return deploymentutil.IsRollingUpdate(deployment) && deployment.Spec.Strategy.RollingUpdate != nil &&
		ptr.Deref(deployment.Spec.Replicas, 0) > 0 && deploymentutil.MaxUnavailable(*deployment) == 0
}

// stillToPlace counts the replicas, this one included, that need a place like the pod's.
// An OrderedReady StatefulSet has not made them all yet.
func (e *exam) stillToPlace() int {
	waiting, settled := 1, 0
	for _, sibling := range e.Workload().Locations() {
		switch {
		case sibling.State == seats.Dormant || sibling.State == seats.Presumed:
		case e.Home.Tied():
			if sibling.Home == e.Home {
				waiting++
			}
		case sibling.State != seats.Unplaced:
			settled++
		case sibling.HasLivePod():
			waiting++
		}
	}
	if e.Home.Tied() {
		return waiting
	}
	var replicas *int32
	if e.Self.Set != nil {
		replicas = e.Self.Set.Spec.Replicas
	} else if set, err := e.replicaSets.ReplicaSets(e.Pod.Namespace).Get(e.Self.Workload.Name); err == nil && e.Self.Workload.Kind == members.KindReplicaSet {
		replicas = set.Spec.Replicas
	}
	return max(waiting, int(ptr.Deref(replicas, 0))-settled)
}
