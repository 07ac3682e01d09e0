package diagnosis

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	storage "k8s.io/component-helpers/storage/volume"
	stock "k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/volumebinding"
	"k8s.io/utils/ptr"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/podview"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// unusableClaim finds a claim that no node could help with.
func (e *exam) unusableClaim() (Finding, bool) {
	for name, ephemeral := range reach.ClaimNames(e.Pod) {
		claim, err := e.claims.PersistentVolumeClaims(e.Pod.Namespace).Get(name)
		switch {
		case err != nil && ephemeral:
			return Finding{Cause: ClaimMissing, Evidence: "claim " + name + " has not been made from the pod's ephemeral volume yet",
				Remedy: "wait; if it lasts, see the pod's FailedBinding Events"}, true
		case err != nil:
			return Finding{Cause: ClaimMissing, Evidence: "claim " + name + " does not exist",
				Remedy: "create the claim, or delete the pod if its controller makes the claims"}, true
		case claim.DeletionTimestamp != nil:
			return Finding{Cause: ClaimMissing, Evidence: "claim " + name + " is being deleted",
				Remedy: "let it go, then create it again, or delete the pod if its controller makes the claims"}, true
		}
	}
	for _, claim := range e.Claims {
		if finding, ok := e.unbound(claim); ok {
			return finding, true
		}
	}
	return Finding{}, false
}

func (e *exam) unbound(claim reach.Claim) (Finding, bool) {
	className := storage.GetPersistentVolumeClaimClass(claim.PersistentVolumeClaim)
	class := e.classOf(claim)
	finding := Finding{Cause: ClaimUnbound}
	switch {
	case claim.Tie == reach.Bound:
		return finding, false
	case (claim.Tie == reach.Reserved || claim.Tie == reach.Mismatched) && differences(claim) != nil:
		finding = mismatch(claim)
	case claim.Tie == reach.Reserved || claim.Tie == reach.Mismatched:
		finding = Finding{Cause: VolumeReserved, Remedy: "wait for kube-controller-manager to bind them; if it lasts, see the claim's Events",
			Evidence: fmt.Sprintf("claim %s is not bound yet to volume %s, which is reserved for it", claim.Name, claim.Volume.Name)}
	case claim.Spec.VolumeName != "":
		finding.Evidence = fmt.Sprintf("claim %s names volume %s, which does not exist or belongs to another claim", claim.Name, claim.Spec.VolumeName)
		finding.Remedy = "restore that volume, or replace the claim"
	case className != "" && class == nil:
		finding.Evidence = fmt.Sprintf("claim %s asks for StorageClass %s, which does not exist", claim.Name, className)
		finding.Remedy = "create the class, or replace the claim"
	case class == nil || (immediate(class) && static(class)):
		finding = Finding{Cause: NoVolumeAvailable, Remedy: "create a PersistentVolume that fits the claim, or give the claim a class that provisions",
			Evidence: fmt.Sprintf("no free volume fits claim %s, and no StorageClass makes one for it", claim.Name)}
	case immediate(class):
		finding = awaitsProvisioner(claim, class)
	default:
		return finding, false
	}
	return finding, true
}

func awaitsProvisioner(claim reach.Claim, class *storagev1.StorageClass) Finding {
	return Finding{Cause: ClaimUnbound, Remedy: "wait; if it lasts, see the claim's Events and check that the provisioner runs",
		Evidence: fmt.Sprintf("claim %s is waiting for provisioner %s of StorageClass %s", claim.Name, class.Provisioner, class.Name)}
}

// Provisioning explains a pod that has been given a node, and is not bound until its volume is made.
func (d *Diagnoser) Provisioning(view *podview.View) *Finding {
	for _, claim := range view.Claims {
		if class := d.classOf(claim); claim.Tie == reach.Chosen && class != nil {
			return new(awaitsProvisioner(claim, class))
		}
	}
	return nil
}

func (d *Diagnoser) classOf(claim reach.Claim) *storagev1.StorageClass {
	class, _ := d.classes.Get(storage.GetPersistentVolumeClaimClass(claim.PersistentVolumeClaim)) // nil if there is none
	return class
}

func immediate(class *storagev1.StorageClass) bool {
	return ptr.Deref(class.VolumeBindingMode, storagev1.VolumeBindingImmediate) == storagev1.VolumeBindingImmediate
}

func static(class *storagev1.StorageClass) bool {
	return class.Provisioner == "" || class.Provisioner == storage.NotSupportedProvisioner
}

func (e *exam) noVolume(nodes []int) Finding {
	noSpace := slices.Contains(e.verdicts.reasons(stock.VolumeBinding, nodes[0]), volumebinding.ErrReasonNotEnoughSpace)
	var evidence, remedies []string
	for _, claim := range e.Claims {
		class := e.classOf(claim)
		switch {
		case !claim.IsNew() || class == nil:
		case static(class):
			evidence = append(evidence, fmt.Sprintf("no free volume of StorageClass %s fits claim %s", class.Name, claim.Name))
			remedies = append(remedies, fmt.Sprintf("create a PersistentVolume of class %s%s", class.Name, e.in(nodes)))
		case noSpace:
			evidence = append(evidence, fmt.Sprintf("%s reports too little capacity for claim %s", class.Provisioner, claim.Name))
			remedies = append(remedies, "add storage for class "+class.Name+e.in(nodes))
		case len(class.AllowedTopologies) > 0:
			evidence = append(evidence, fmt.Sprintf("the allowedTopologies of StorageClass %s allow no volume for claim %s", class.Name, claim.Name))
			remedies = append(remedies, "add a node in a topology that class "+class.Name+" allows")
		}
	}
	if len(evidence) == 0 {
		return e.undetermined(nodes)
	}
	// The binder does not say which of several claims it was.
	return Finding{Cause: NoVolumeAvailable, Evidence: join(", or ", evidence...) + " on " + e.nodes(nodes), Remedy: join(", or ", slices.Compact(remedies)...)}
}

const ownClaimsRemedy = "give each replica a claim of its own with a StatefulSet's volumeClaimTemplates"

func (e *exam) claimInUse(nodes []int) Finding {
	for _, claim := range e.Claims {
		if slices.Contains(claim.Spec.AccessModes, v1.ReadWriteOncePod) && len(e.Mounters(claim)) > 0 {
			return Finding{Cause: SharedClaim, Remedy: "stop the other pod, or " + ownClaimsRemedy,
				Evidence: fmt.Sprintf("claim %s is ReadWriteOncePod and is also mounted by %s", claim.Name, List(e.Mounters(claim)))}
		}
	}
	return e.undetermined(nodes)
}

// blameClaims replaces a finding about keeping replicas apart if their claims are what pushes them together.
func (e *exam) blameClaims(finding Finding) Finding {
	for _, claim := range e.Shared {
		if e.confines(claim) {
			return Finding{Cause: SharedClaim, Remedy: ownClaimsRemedy, Evidence: fmt.Sprintf(
				"the pod shares claim %s, whose volume is %s, with %s, and %s", claim.Name, Place(e.Topology, claim), List(e.Mounters(claim)), finding.Evidence)}
		}
	}
	return e.blameImmediate(finding)
}

// confines is false for a volume that reaches every node, as a regional one may.
func (e *exam) confines(claim reach.Claim) bool {
	home := e.Topology.Home(claim)
	return len(home.Nodes) < len(e.Nodes) || home.Local()
}

// blameImmediate applies where a volume is in a place that the pod itself would not have picked.
func (e *exam) blameImmediate(finding Finding) Finding {
	if note := e.immediateNote(); note != "" {
		finding.Cause, finding.Remedy = ImmediateBinding, finding.Remedy+"; for new claims, use a class with volumeBindingMode: WaitForFirstConsumer"
		return finding.withNote(note)
	}
	return finding
}

func (e *exam) immediateNote() string {
	for _, claim := range e.tying() {
		if class := e.classOf(claim); class != nil && immediate(class) && e.confines(claim) && !metav1.HasAnnotation(claim.ObjectMeta, storage.AnnSelectedNode) {
			return fmt.Sprintf("StorageClass %s has Immediate binding, not WaitForFirstConsumer, so the volume of claim %s was placed without regard to the pod", class.Name, claim.Name)
		}
	}
	return ""
}

// ReleasedVolume says how to get back the data that an earlier claim of this name left behind.
func ReleasedVolume(volume *v1.PersistentVolume) string {
	return fmt.Sprintf("Released volume %s holds the data of an earlier claim named %s, which a new claim of that name does not get. "+
		"To reuse it, remove spec.claimRef.uid from the volume; if the new claim is bound by then, delete that claim and its pod too.", volume.Name, volume.Spec.ClaimRef.Name)
}
