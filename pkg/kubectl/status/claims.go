package status

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/quorum"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/rebalance"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

// checkClaims finds the data that the next restart would take away.
func checkClaims(box *sandbox.Sandbox, group quorum.Group) (findings []Finding) {
	told := sets.New[string]()
	for _, m := range group.Members {
		if m.Health == "" || m.Pod() == nil || m.Pod().Spec.NodeName == "" || !members.LongRunning(m.Pod()) {
			continue
		}
		for _, claim := range rebalance.Vanishing(box, m.Pod()) {
			// A StatefulSet gives a claim to its pod on purpose, when it scales the member away.
			if !told.Has(claim.Name) && (m.Set == nil || m.Wanted()) {
				told.Insert(claim.Name)
				findings = append(findings, Finding{Kind: ClaimWillVanish, Namespace: claim.Namespace, Subject: "PersistentVolumeClaim " + claim.Name, Message: vanishes(box, claim, m.Pod())})
			}
		}
	}
	return findings
}

func vanishes(box *sandbox.Sandbox, claim *v1.PersistentVolumeClaim, pod *v1.Pod) string {
	if claim.DeletionTimestamp == nil {
		return fmt.Sprintf("it is owned by pod %s, so it is deleted with that pod. To keep it, remove its ownerReferences", pod.Name)
	}
	text := fmt.Sprintf("it is being deleted, and goes as soon as pod %s does", pod.Name)
	volume, err := box.Informers.Core().V1().PersistentVolumes().Lister().Get(claim.Spec.VolumeName)
	switch {
	case err != nil:
		return text
	case volume.DeletionTimestamp != nil:
		return text + ", and so does volume " + volume.Name + ". Set its persistentVolumeReclaimPolicy to Retain and save its manifest now, or copy the data out"
	case !reach.Retained(volume):
		text += ", with the data on volume " + volume.Name + ". Set that volume's persistentVolumeReclaimPolicy to Retain now"
	}
	return text + fmt.Sprintf(". The next pod starts on an empty claim; once volume %s is Released, kubectl zonal status says how to reuse it", volume.Name)
}

func checkReleased(box *sandbox.Sandbox, namespace string) (findings []Finding) {
	volumes, _ := box.Informers.Core().V1().PersistentVolumes().Lister().List(labels.Everything()) // listing a store cannot fail
	for _, volume := range volumes {
		ref := volume.Spec.ClaimRef
		if volume.Status.Phase == v1.VolumeReleased && reach.Retained(volume) && ref != nil && (namespace == "" || ref.Namespace == namespace) {
			findings = append(findings, Finding{Kind: ReleasedVolume, Namespace: ref.Namespace, Subject: "PersistentVolume " + volume.Name, Message: diagnosis.ReleasedVolume(volume)})
		}
	}
	slices.SortFunc(findings, func(a, b Finding) int { return cmp.Compare(a.Subject, b.Subject) })
	return findings
}
