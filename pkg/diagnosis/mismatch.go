package diagnosis

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	storage "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// differences says why the binder will not pair a claim with a volume that is free, or reserved for it.
func differences(claim reach.Claim) (found []string) {
	volume := claim.Volume
	note := func(differ bool, field, asked, offered string) {
		if differ {
			found = append(found, fmt.Sprintf("the claim asks for %s %s and the volume has %s", field, asked, offered))
		}
	}
	asked, offered := claim.Spec.Resources.Requests.Storage(), volume.Spec.Capacity.Storage()
	note(offered.Cmp(*asked) < 0, "storage", asked.String(), offered.String())
	note(!storage.CheckAccessModes(claim.PersistentVolumeClaim, volume), "accessModes", fmt.Sprint(claim.Spec.AccessModes), fmt.Sprint(volume.Spec.AccessModes))
	mode := func(mode *v1.PersistentVolumeMode) string {
		return string(ptr.Deref(mode, v1.PersistentVolumeFilesystem))
	}
	note(storage.CheckVolumeModeMismatches(&claim.Spec, &volume.Spec), "volumeMode", mode(claim.Spec.VolumeMode), mode(volume.Spec.VolumeMode))
	named := func(field, asked, offered string) {
		note(asked != offered, field, fmt.Sprintf("%q", asked), fmt.Sprintf("%q", offered))
	}
	named("volumeAttributesClassName", ptr.Deref(claim.Spec.VolumeAttributesClassName, ""), ptr.Deref(volume.Spec.VolumeAttributesClassName, ""))
	// The binder overlooks the class when the volume names the claim.
	if volume.Spec.ClaimRef == nil {
		named("storageClassName", storage.GetPersistentVolumeClaimClass(claim.PersistentVolumeClaim), storage.GetPersistentVolumeClass(volume))
	}
	if selector, err := metav1.LabelSelectorAsSelector(claim.Spec.Selector); err == nil && claim.Spec.Selector != nil && volume.Spec.ClaimRef == nil && claim.Spec.VolumeName == "" {
		note(!selector.Matches(labels.Set(volume.Labels)), "the labels", selector.String(), "others")
	}
	// Where the two name each other, it checks nothing.
	if volume.Spec.ClaimRef != nil && claim.Spec.VolumeName != "" {
		return nil
	}
	return found
}

func (e *exam) mismatch(claim reach.Claim) Finding {
	finding := Finding{
		Cause:    ReservedVolumeMismatch,
		Evidence: fmt.Sprintf("volume %s is reserved for claim %s, but %s", claim.Volume.Name, claim.Name, join(", and ", differences(claim)...)),
	}
	correct, more := volumeFor(CorrectVolume, claim, ""), e.moreFor(e.Topology.Home(claim.BoundTo(claim.Volume)).Nodes)
	correct.Objects = []Object{volumeObject(claim.Volume.Name)}
	finding.Alternatives = append([]Alternative{do(correct).but(more)}, e.recreate(claim, more)...)
	if claim.Tie == reach.Mismatched {
		return finding.withNote("To start with an empty volume instead, point the volume's spec.claimRef at another name")
	}
	return finding
}
