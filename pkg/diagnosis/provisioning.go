package diagnosis

import (
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

func awaitsProvisioner(claim reach.Claim, class *storagev1.StorageClass) Finding {
	return Finding{Cause: ClaimUnbound, Objects: []Object{claimObject(claim), {Kind: KindClass, Name: class.Name}},
		Evidence:     fmt.Sprintf("claim %s is waiting for provisioner %s of StorageClass %s", claim.Name, class.Provisioner, class.Name),
		Alternatives: []Alternative{do(on(WaitForClaim, claimObject(claim)))},
		Note:         "A provisioner that does not run, or that retries in a zone without capacity, never finishes"}
}

// Provisioning explains a pod that has been given a node and is held in PreBind until its volume is made, or returns nil.
// It may be called from any goroutine.
func (d *Diagnoser) Provisioning(pod *v1.Pod, now time.Time) *Finding {
	for name := range reach.ClaimNames(pod) {
		stored, err := d.claims.PersistentVolumeClaims(pod.Namespace).Get(name)
		if err != nil {
			continue
		}
		claim := d.volumes.Locate(stored)
		class := d.classOf(claim)
		if claim.Tie != reach.Chosen || class == nil {
			continue
		}
		finding := awaitsProvisioner(claim, class)
		finding.Evidence += " to make its volume for node " + claim.Node
		finding.Objects = append(finding.Objects, nodeNamed(claim.Node))
		// Nothing records when the node was selected, which was after both were made.
		since := pod.CreationTimestamp.Time
		if claim.CreationTimestamp.After(since) {
			since = claim.CreationTimestamp.Time
		}
		if !since.IsZero() {
			finding.Figures = fmt.Sprintf("pending for %s, since %s", duration.HumanDuration(now.Sub(since)), timestamp(since))
		}
		return new(finding.worded(pod))
	}
	return nil
}
