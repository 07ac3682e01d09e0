package members

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	storage "k8s.io/component-helpers/storage/volume"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

type claimEntry struct {
	claim reach.Claim
	// named is the member that the claim's name or labels point to.
	named identity
	// record is nil for a claim that is no member's own.
	record *record
	shared bool
	// choice is the node that this scheduler picked, which the API may not show yet.
	choice choice
	// refusedOn counts, by node, how often the provisioner has asked for another one.
	refusedOn map[string]int
	history   claimHistory
}

type choice struct {
	node string
	by   types.UID
}

// locate reads a claim from the stores. A claim that is being deleted counts for nothing.
func (x *Index) locate(name cache.ObjectName) (reach.Claim, bool) {
	object, err := x.claimLister.PersistentVolumeClaims(name.Namespace).Get(name.Name)
	if err != nil {
		return x.Volumes.Promised(name.Namespace, name.Name)
	}
	if object.DeletionTimestamp != nil {
		return reach.Claim{}, false
	}
	return x.Volumes.Locate(object), true
}

func (x *Index) refreshClaim(name cache.ObjectName) {
	claim, exists := x.locate(name)
	entry := x.claims[name]
	if entry != nil && (!exists || entry.claim.UID != claim.UID) {
		x.dropClaim(name, entry)
		entry = nil
	}
	if !exists {
		return
	}
	if entry == nil {
		entry = &claimEntry{}
		x.claims[name] = entry
		x.fileByStem(name, x.claimsByStem.Add)
	}
	if claim.Tie == reach.Bound {
		entry.choice, entry.refusedOn = choice{}, nil
	}
	if claim.Spec.VolumeName != "" {
		x.claimsByVolume.Add(claim.Spec.VolumeName, name)
	}

	old := *entry
	entry.claim, entry.named = claim, x.identifyByName(claim.PersistentVolumeClaim)
	if entry.named != old.named {
		x.reassignMounters(name)
	}
	id, shared := entry.named, false
	if !id.known() {
		id, shared = x.identifyByUse(entry)
	}
	// A shared claim may be getting a volume that reaches everywhere. VolumeBinding knows, and judges its other pods.
	if entry.shared = shared; !shared && claim.Tie == reach.Free && entry.choice.node != "" {
		entry.claim = claim.ChosenOn(entry.choice.node)
	}
	x.assignClaim(entry, id)
	if old.claim.PersistentVolumeClaim == nil || !entry.claim.SamePlace(old.claim) || shared != old.shared {
		for pod := range x.mountersOf(name) {
			x.listener.NeedsChanged(x.pods[pod].pod.UID)
		}
	}
}

func (x *Index) dropClaim(name cache.ObjectName, entry *claimEntry) {
	delete(x.claims, name)
	x.fileByStem(name, x.claimsByStem.Remove)
	x.claimsByVolume.Remove(entry.claim.Spec.VolumeName, name)
	x.assignClaim(entry, identity{})
	if entry.named.known() {
		x.reassignMounters(name)
	}
}

func (x *Index) assignClaim(entry *claimEntry, id identity) {
	old := entry.record
	if old != nil {
		old.claims = slices.DeleteFunc(old.claims, func(e *claimEntry) bool { return e == entry })
	}
	entry.record = nil
	if id.known() {
		r := x.record(id.key)
		r.claims = append(r.claims, entry)
		slices.SortFunc(r.claims, func(a, b *claimEntry) int { return strings.Compare(a.claim.Name, b.claim.Name) })
		entry.record = r
	}
	x.rebuildBoth(old, entry.record)
}

func (x *Index) reassignMounters(claim cache.ObjectName) {
	for name := range x.mountersOf(claim) {
		x.assignPod(name, x.pods[name].pod)
	}
}

// fileByStem calls file with the name of each controller that the claim could be named after.
func (x *Index) fileByStem(claim cache.ObjectName, file func(stem, claim cache.ObjectName)) {
	base, _ := splitOrdinal(claim.Name)
	for _, stem := range stems(base) {
		file(cache.NewObjectName(claim.Namespace, stem), claim)
	}
}

func (x *Index) refreshClaimsNamedAfter(controller cache.ObjectName) {
	for _, claim := range x.claimsByStem[controller].List() {
		x.refreshClaim(claim)
	}
}

// noteRefusal notices a provisioner that had no capacity where the volume was ordered.
func (x *Index) noteRefusal(old, claim *v1.PersistentVolumeClaim) {
	node := old.Annotations[storage.AnnSelectedNode]
	if node == "" || claim.Annotations[storage.AnnSelectedNode] != "" || claim.Spec.VolumeName != "" {
		return
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if entry := x.claims[cache.MetaObjectToName(claim)]; entry != nil && entry.claim.UID == old.UID {
		if entry.refusedOn == nil {
			entry.refusedOn = map[string]int{}
		}
		entry.refusedOn[node]++
	}
}

// Choose records that the pod's new volumes are about to be made for a node.
func (x *Index) Choose(pod *v1.Pod, node string) {
	x.changeChoices(pod, func(entry *claimEntry) {
		if entry.claim.Tie == reach.Free {
			entry.choice = choice{node, pod.UID}
		}
	})
}

// Unchoose undoes Choose.
func (x *Index) Unchoose(pod *v1.Pod) {
	x.changeChoices(pod, func(entry *claimEntry) {
		if entry.choice.by == pod.UID {
			entry.choice = choice{}
		}
	})
}

func (x *Index) changeChoices(pod *v1.Pod, change func(*claimEntry)) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, name := range mountedBy(pod) {
		if entry := x.claims[name]; entry != nil {
			before := entry.choice
			if change(entry); entry.choice != before {
				x.refreshClaim(name)
			}
		}
	}
}
