package members

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

type podEntry struct {
	pod    *v1.Pod
	record *record
}

func (x *Index) refreshPod(name cache.ObjectName) {
	pod, err := x.podLister.Pods(name.Namespace).Get(name.Name)
	if err != nil || podutil.IsPodTerminal(pod) || name.Namespace == names.PlaceholderNamespace {
		pod = nil
	}
	// A late event must not undo Nominate, which holds until the pod itself changes.
	if pod == nil || pod != x.pendingNominations[name] {
		delete(x.pendingNominations, name)
		x.setPod(name, pod)
	}
}

// Nominate counts a pod on the node, if any, that preemption has just found for it. The API shows that too late for the next cycle.
func (x *Index) Nominate(pod *v1.Pod, node string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	name := cache.MetaObjectToName(pod)
	if known := x.pods[name].pod; known != nil && known.UID == pod.UID && known.Spec.NodeName == "" && known.Status.NominatedNodeName != node {
		x.pendingNominations[name] = cmp.Or(x.pendingNominations[name], known)
		nominated := *known
		nominated.Status.NominatedNodeName = node
		x.setPod(name, &nominated)
	}
}

// Nominated returns the unbound pods for which a node is being kept.
func (x *Index) Nominated() []*v1.Pod {
	x.mu.Lock()
	defer x.mu.Unlock()
	// The queue may have heard before us that a nomination has ended, and be retrying a pod for that.
	for name := range x.nominated {
		x.refreshPod(name)
	}
	return slices.AppendSeq(make([]*v1.Pod, 0, len(x.nominated)), maps.Values(x.nominated))
}

// setPod also refreshes the claims that the pod mounts or mounted, whose member may depend on it.
func (x *Index) setPod(name cache.ObjectName, pod *v1.Pod) {
	old := x.pods[name].pod
	if pod == old {
		return
	}
	if old != nil && (pod == nil || pod.UID != old.UID || pod.Spec.NodeName != "") {
		x.listener.StoppedWaiting(old.UID)
	}
	if old != nil && old.Spec.NodeName != "" && (pod == nil || pod.UID != old.UID) {
		x.listener.PodLeft(old.Spec.NodeName)
	}
	if old != nil && pod != nil && old.Annotations[names.ZoneWaitAnnotation] != pod.Annotations[names.ZoneWaitAnnotation] {
		x.listener.NeedsChanged(pod.UID)
	}
	delete(x.nominated, name)
	if pod != nil && pod.Spec.NodeName == "" && pod.Status.NominatedNodeName != "" {
		x.nominated[name] = pod
	}

	before, after := mountedBy(old), mountedBy(pod)
	for _, claim := range before {
		x.mounters.Remove(mount{claim, podRank(old)}, name)
	}
	for _, claim := range after {
		x.mounters.Add(mount{claim, podRank(pod)}, name)
	}
	x.assignPod(name, pod)
	if !slices.Equal(before, after) {
		after = append(after, before...)
	}
	for _, claim := range after {
		// The member of a claim that is named after a StatefulSet does not depend on who mounts it.
		if entry := x.claims[claim]; entry == nil || entry.named.controller.Kind != KindStatefulSet {
			x.refreshClaim(claim)
		}
	}
}

// assignPod moves a pod to the member that it belongs to, or takes it out if pod is nil.
func (x *Index) assignPod(name cache.ObjectName, pod *v1.Pod) {
	old := x.pods[name]
	if old.record != nil {
		old.record.pods = slices.DeleteFunc(slices.Clone(old.record.pods), func(p *v1.Pod) bool { return p == old.pod })
	}
	var r *record
	if pod == nil {
		delete(x.pods, name)
	} else {
		r = x.record(x.identifyPod(pod))
		r.pods, r.hadPod = append(slices.Clip(r.pods), pod), true
		slices.SortStableFunc(r.pods, func(a, b *v1.Pod) int { return podRank(a) - podRank(b) })
		x.pods[name] = podEntry{pod, r}
	}
	x.rebuildBoth(old.record, r)
}

// mount files a claim's pods by podRank, so that thousands of tasks need not be walked to find a replica.
type mount struct {
	claim cache.ObjectName
	rank  int
}

// mountersOf yields the pods that mount a claim.
func (x *Index) mountersOf(claim cache.ObjectName) iter.Seq[cache.ObjectName] {
	return func(yield func(cache.ObjectName) bool) {
		for rank := range ranks {
			for name := range x.mounters[mount{claim, rank}].All {
				if !yield(name) {
					return
				}
			}
		}
	}
}

func mountedBy(pod *v1.Pod) (claims []cache.ObjectName) {
	if pod != nil {
		for name := range reach.ClaimNames(pod) {
			claims = append(claims, cache.NewObjectName(pod.Namespace, name))
		}
	}
	return claims
}
