package diagnosis

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	storage "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// unusableClaim finds a claim that no node could help with.
func (e *exam) unusableClaim() (Finding, bool) {
	var findings []Finding
	for name, ephemeral := range reach.ClaimNames(e.Pod) {
		if finding, ok := e.missing(name, ephemeral); ok {
			findings = append(findings, finding)
		}
	}
	for _, claim := range e.Claims {
		if finding, ok := e.unbound(claim); ok && claim.DeletionTimestamp == nil {
			finding.Objects = append(finding.Objects, storageObjects(claim)...)
			findings = append(findings, finding)
		}
	}
	if len(findings) == 0 {
		return Finding{}, false
	}
	more := e.moreFor(e.Home.Nodes)
	if len(findings) > 1 {
		more = findings[1].Evidence
	}
	for i, way := range findings[0].Alternatives {
		findings[0].Alternatives[i] = way.but(more)
	}
	return findings[0], true
}

func (e *exam) missing(name string, ephemeral bool) (Finding, bool) {
	object := Object{KindClaim, e.Pod.Namespace, name}
	finding := Finding{Cause: ClaimMissing, Objects: []Object{object}, Alternatives: []Alternative{do(on(CreateClaim, object))}}
	claim, err := e.claims.PersistentVolumeClaims(e.Pod.Namespace).Get(name)
	switch {
	case err != nil && ephemeral:
		finding.Evidence, finding.Alternatives = "claim "+name+" has not been made from the pod's ephemeral volume yet", []Alternative{do(on(WaitForClaim, object))}
	case err != nil:
		finding.Evidence = "claim " + name + " does not exist"
	case claim.DeletionTimestamp != nil:
		finding.Evidence = "claim " + name + " is being deleted"
		if located := e.volumes.Locate(claim); located.Tie == reach.Bound {
			return e.keepingData(finding, located), true
		}
	default:
		return Finding{}, false
	}
	return finding, true
}

// keepingData is for a bound claim that is being deleted, which cannot be called off.
func (e *exam) keepingData(finding Finding, claim reach.Claim) Finding {
	volume := volumeObject(claim.Volume.Name)
	way := do(on(RebindVolume, volume))
	if !reach.Retained(claim.Volume) {
		finding.Evidence += ", and volume " + volume.Name + " and its data will be deleted with it"
		way = do(on(RetainVolume, volume)).then(way)
	}
	finding.Objects, finding.Alternatives = storageObjects(claim), []Alternative{way.but(e.moreFor(e.Topology.Home(claim).Nodes))}
	return finding
}

func (e *exam) unbound(claim reach.Claim) (Finding, bool) {
	if claim.Tie == reach.Bound {
		return Finding{}, false
	}
	className := storage.GetPersistentVolumeClaimClass(claim.PersistentVolumeClaim)
	class := e.classOf(claim)
	finding, recreate := Finding{Cause: ClaimUnbound}, e.recreate(claim, "")
	switch {
	case (claim.Tie == reach.Reserved || claim.Tie == reach.Mismatched) && differences(claim) != nil:
		finding = e.mismatch(claim)
	case claim.Tie == reach.Reserved || claim.Tie == reach.Mismatched:
		finding = Finding{Cause: VolumeReserved, Alternatives: []Alternative{do(on(WaitForClaim, claimObject(claim)))},
			Evidence: fmt.Sprintf("kube-controller-manager has not yet bound claim %s to volume %s, which is reserved for it", claim.Name, claim.Volume.Name)}
	case claim.Spec.VolumeName != "":
		finding.Evidence = fmt.Sprintf("claim %s names volume %s, which does not exist or belongs to another claim", claim.Name, claim.Spec.VolumeName)
		finding.Alternatives = []Alternative{do(on(RestoreVolume, volumeObject(claim.Spec.VolumeName))).but("the pod must fit where that disk is")}
		if !metav1.HasAnnotation(claim.ObjectMeta, storage.AnnBindCompleted) {
			finding.Alternatives = append(finding.Alternatives, recreate...)
		}
	case className != "" && class == nil:
		finding.Evidence = fmt.Sprintf("claim %s asks for StorageClass %s, which does not exist", claim.Name, className)
		finding.Alternatives = append([]Alternative{do(on(CreateClass, Object{Kind: KindClass, Name: className}))}, recreate...)
	case class == nil || (immediate(class) && static(class)):
		finding = Finding{Cause: NoVolumeAvailable, Alternatives: append([]Alternative{do(volumeFor(CreateVolume, claim, ""))}, recreate...),
			Evidence: join(": ", fmt.Sprintf("no StorageClass makes a volume for claim %s, and no free one fits it", claim.Name), e.nearestVolume(claim, e.Topology.Home()))}
	case immediate(class):
		finding = awaitsProvisioner(claim, class)
	default:
		return finding, false
	}
	return finding, true
}

// recreate returns the way, if there is one, to correct an unbound claim by making it again.
func (e *exam) recreate(claim reach.Claim, moreNeeded string) []Alternative {
	// A volume that names the claim by its UID is released with it, and may then be deleted.
	if claim.Volume != nil && claim.Volume.Spec.ClaimRef != nil && claim.Volume.Spec.ClaimRef.UID != "" {
		return nil
	}
	// A StatefulSet would be first to make it again, from a template that cannot be changed.
	if members.ClaimTemplate(e.Self.Set, e.Pod.Name, claim.Name) != nil {
		return nil
	}
	return []Alternative{do(on(RecreateEmptyClaim, claimObject(claim))).but(moreNeeded)}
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

// confines is false for a volume that reaches every node, as a regional one may.
func (e *exam) confines(claim reach.Claim) bool {
	home := e.Topology.Home(claim)
	return len(home.Nodes) < len(e.Nodes) || home.Local()
}

// blameImmediate applies where a volume is in a place that the pod itself would not have picked.
func (e *exam) blameImmediate(finding Finding) Finding {
	if note := e.immediateNote(); note != "" {
		finding.Cause = ImmediateBinding
		return e.orRebuild(finding.withNote(note), slices.DeleteFunc(e.tying(), func(claim reach.Claim) bool { return !e.placedBlindly(claim) })...)
	}
	return finding
}

func (e *exam) placedBlindly(claim reach.Claim) bool {
	class := e.classOf(claim)
	return class != nil && immediate(class) && e.confines(claim) && !metav1.HasAnnotation(claim.ObjectMeta, storage.AnnSelectedNode)
}

func (e *exam) immediateNote() string {
	for _, claim := range e.tying() {
		if e.placedBlindly(claim) {
			return fmt.Sprintf("StorageClass %s has Immediate binding, so the volume of claim %s was placed without regard to the pod; for new claims, use WaitForFirstConsumer", e.classOf(claim).Name, claim.Name)
		}
	}
	return ""
}

// ReleasedVolume says how to get back the data that an earlier claim of this name left behind.
func ReleasedVolume(volume *v1.PersistentVolume) string {
	return fmt.Sprintf("Released volume %s holds the data of an earlier claim named %s, which a new claim of that name does not get. "+
		"To reuse it, remove spec.claimRef.uid from the volume before such a claim is bound. One that is bound keeps its new volume, "+
		"and what has been written there is lost with that claim unless its volume is first set to Retain.", volume.Name, volume.Spec.ClaimRef.Name)
}
