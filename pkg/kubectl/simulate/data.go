package simulate

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/rebalance"
)

// DeletedClaim is a claim that goes with a pod that the change removes.
type DeletedClaim struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Pod       string `json:"pod"`
	// Volume is set if it is deleted too, with the data.
	Volume string `json:"volume,omitempty"`
}

func (c DeletedClaim) String() string {
	text := fmt.Sprintf("Claim %s/%s is deleted with pod %s", c.Namespace, c.Name, c.Pod)
	if c.Volume == "" {
		return text + ". Its volume is retained."
	}
	return text + fmt.Sprintf(", and so is its data, unless volume %s is set to Retain before this change.", c.Volume)
}

// deleteWith notes claims that go with a pod.
func (w *world) deleteWith(pod *v1.Pod, claims ...*v1.PersistentVolumeClaim) {
	for _, claim := range claims {
		if located := w.box.Index.Volumes.Locate(claim); located.Tie == reach.Bound {
			deleted := DeletedClaim{Namespace: claim.Namespace, Name: claim.Name, Pod: pod.Name}
			if !reach.Retained(located.Volume) {
				deleted.Volume = located.Volume.Name
			}
			w.deleted[cache.MetaObjectToName(claim)] = deleted
		}
	}
}

// noteVanishing is for a pod that leaves its node.
func (w *world) noteVanishing(pod *v1.Pod) {
	if pod.Spec.NodeName != "" {
		w.deleteWith(pod, rebalance.Vanishing(w.box, pod)...)
	}
}

// claimsOf returns the claims that a pod mounts, but for its ephemeral volumes'.
func (w *world) claimsOf(pod *v1.Pod) (claims []reach.Claim) {
	for name, ephemeral := range reach.ClaimNames(pod) {
		if claim := w.box.Claim(pod.Namespace, name); claim != nil && !ephemeral {
			claims = append(claims, w.box.Index.Volumes.Locate(claim))
		}
	}
	return claims
}

// attachedElsewhere says which disk a pod on a node would wait for, as no filter checks that. It may return "".
func (w *world) attachedElsewhere(pod *v1.Pod, node string) string {
	for _, claim := range slices.DeleteFunc(w.claimsOf(pod), func(claim reach.Claim) bool { return !w.box.AttachesToOneNode(claim) }) {
		for _, name := range slices.Sorted(slices.Values(w.box.Index.Mounters(claim.PersistentVolumeClaim))) {
			if other := w.pod(pod.Namespace, name); other.Status.Phase != v1.PodPending && other.DeletionTimestamp == nil && other.Spec.NodeName != "" && other.Spec.NodeName != node {
				return fmt.Sprintf("it cannot start while %s has the ReadWriteOnce volume of claim %s on %s", name, claim.Name, other.Spec.NodeName)
			}
		}
	}
	return ""
}
