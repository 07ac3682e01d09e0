package members

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// memberKey is a member's pod name, real or implied. Members that are named by something else
// have a scope, which keeps them apart from pods and from another owner's members.
type memberKey struct{ namespace, scope, name string }

// identity says which member an object belongs to. The zero value says none.
type identity struct {
	key memberKey
	// controller is set when a claim's name points to one.
	controller Ref
}

func (id identity) known() bool { return id.key.name != "" }

// identifyPod lets a task join the member whose claims it works on.
// A replica joins through its claims only when they carry an instance label.
func (x *Index) identifyPod(pod *v1.Pod) memberKey {
	own := memberKey{namespace: pod.Namespace, name: pod.Name}
	if kind := ControllerOf(pod).Kind; kind == KindStatefulSet || kind == KindReplicaSet {
		return own
	}
	var joined memberKey
	for name := range reach.ClaimNames(pod) {
		entry := x.claims[cache.NewObjectName(pod.Namespace, name)]
		if entry == nil || !entry.named.known() || (LongRunning(pod) && entry.named.key.scope == "") {
			continue
		}
		if joined.name != "" && joined != entry.named.key {
			return own
		}
		joined = entry.named.key
	}
	if joined.name != "" {
		return joined
	}
	return own
}

// identifyByName finds the member that a claim's own name or labels point to.
func (x *Index) identifyByName(claim *v1.PersistentVolumeClaim) identity {
	base, ordinal := splitOrdinal(claim.Name)
	numbered := func(controller Ref) identity {
		return identity{memberKey{namespace: claim.Namespace, name: controller.Name + "-" + strconv.Itoa(ordinal)}, controller}
	}
	for template, stem := range stems(base) {
		set, err := x.setLister.StatefulSets(claim.Namespace).Get(stem)
		if err == nil && slices.ContainsFunc(set.Spec.VolumeClaimTemplates, func(t v1.PersistentVolumeClaim) bool { return t.Name == template }) {
			return numbered(Ref{claim.Namespace, KindStatefulSet, stem})
		}
	}
	owner := ownerOf(claim)
	if owner.Kind == KindPod {
		return identity{}
	}
	for _, label := range x.settings.InstanceLabels {
		if instance := claim.Labels[label]; instance != "" {
			return identity{key: memberKey{claim.Namespace, label + " of " + owner.String(), instance}}
		}
	}
	for _, stem := range stems(base) {
		for r := range x.controllers[cache.NewObjectName(claim.Namespace, stem)].All {
			if !x.mountedUnderAnother(claim, r.controller) {
				return numbered(r.controller)
			}
			break
		}
	}
	return identity{}
}

// mountedUnderAnother reports whether a claim that is named like a controller's serves another's replica.
func (x *Index) mountedUnderAnother(claim *v1.PersistentVolumeClaim, controller Ref) bool {
	for _, rank := range [...]int{replica, leavingReplica} {
		for name := range x.mounters[mount{cache.MetaObjectToName(claim), rank}].All {
			if other := ControllerOf(x.pods[name].pod); other.Name != "" && other != controller {
				return true
			}
		}
	}
	return false
}

// userOf returns the member of one of the pods that mount a claim, and whether there are several such members.
func (x *Index) userOf(m mount) (user memberKey, several bool) {
	for name := range x.mounters[m].All {
		key := x.pods[name].record.key
		if user.name != "" && user != key {
			return user, true
		}
		user = key
	}
	return user, false
}

// identifyByUse finds the member of a claim whose name says nothing: the one replica that mounts it
// or last did. It also reports whether several replicas share the claim.
func (x *Index) identifyByUse(entry *claimEntry) (id identity, shared bool) {
	claim := entry.claim.PersistentVolumeClaim
	var users [ranks]memberKey
	var several [ranks]bool
	for rank := range ranks {
		users[rank], several[rank] = x.userOf(mount{cache.MetaObjectToName(claim), rank})
	}
	if several[replica] {
		return identity{}, true
	}
	var previous memberKey
	if entry.record != nil && entry.record.hadPod {
		previous = entry.record.key
	}
	owner := ownerOf(claim)
	if owner.Kind == KindPod {
		return identity{}, false // it goes when its pod does, so it holds no place
	}
	if several[task] && users[replica].name == "" {
		return identity{}, true
	}
	for _, key := range []memberKey{users[replica], users[leavingReplica], previous, users[task], users[leavingTask]} {
		if key.name != "" {
			return identity{key: key}, false
		}
	}
	if owner.Name != "" || x.labelledGroup(claim.Namespace, claim.Labels).Name != "" {
		return identity{key: memberKey{claim.Namespace, "claim", claim.Name}}, false
	}
	return identity{}, false
}

// splitOrdinal divides "db-3" into "db" and 3. It returns "" and -1 for a name without an ordinal.
func splitOrdinal(name string) (string, int) {
	if stem, ordinal, found := strings.CutLast(name, "-"); found && stem != "" {
		if n, err := strconv.Atoi(ordinal); err == nil && strconv.Itoa(n) == ordinal {
			return stem, n
		}
	}
	return "", -1
}

// stems yields each way to cut a name in two at a dash, longest ending first.
func stems(base string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for i := range len(base) {
			if base[i] == '-' && !yield(base[:i], base[i+1:]) {
				return
			}
		}
	}
}

// ControllerOf returns zero for an object that has none.
func ControllerOf(object metav1.Object) Ref {
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		return refTo(object.GetNamespace(), owner)
	}
	return Ref{}
}

// ownerOf also accepts an owner that is not a controller, as Strimzi sets on claims.
func ownerOf(object metav1.Object) Ref {
	owners := object.GetOwnerReferences()
	if controller := ControllerOf(object); controller.Name != "" || len(owners) == 0 {
		return controller
	}
	return refTo(object.GetNamespace(), &owners[0])
}

// refTo keeps another API group's StatefulSet, such as OpenKruise's, from being taken for the built-in one.
func refTo(namespace string, owner *metav1.OwnerReference) Ref {
	if group, _, _ := strings.Cut(owner.APIVersion, "/"); owner.Kind == KindStatefulSet && group != appsv1.GroupName {
		return Ref{namespace, owner.Kind + "." + group, owner.Name}
	}
	return Ref{namespace, owner.Kind, owner.Name}
}
