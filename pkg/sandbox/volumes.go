package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/storage/ephemeral"
	storage "k8s.io/component-helpers/storage/volume"
	volumeutil "k8s.io/kubernetes/pkg/volume/util"
	"k8s.io/utils/ptr"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// immediateAnnotation marks a StorageClass whose Immediate binding the sandbox has changed to WaitForFirstConsumer.
const immediateAnnotation = names.Prefix + "immediate"

// provisionedClass is what upstream takes for the class of a volume that the sandbox has made, which no other claim can get.
// For each unbound claim, VolumeBinding walks all volumes of its class, bound or not.
const provisionedClass = names.Prefix + "provisioned"

// Claim returns nil if there is none.
func (s *Sandbox) Claim(namespace, name string) *v1.PersistentVolumeClaim {
	claim, _ := s.Informers.Core().V1().PersistentVolumeClaims().Lister().PersistentVolumeClaims(namespace).Get(name) // a store fails only by lacking it
	return claim
}

func (s *Sandbox) unboundClaims(pod *v1.Pod) (claims []*v1.PersistentVolumeClaim) {
	for name := range reach.ClaimNames(pod) {
		if claim := s.Claim(pod.Namespace, name); claim != nil && !metav1.HasAnnotation(claim.ObjectMeta, storage.AnnBindCompleted) {
			claims = append(claims, claim)
		}
	}
	return claims
}

// PrepareClaims does what the controllers and the API server do before a pod can be scheduled.
// It returns the classes with Immediate binding that it had wait for the pod instead, as it cannot know where they would make a volume.
func (s *Sandbox) PrepareClaims(ctx context.Context, pod *v1.Pod) (delayed []string, err error) {
	for _, volume := range pod.Spec.Volumes {
		if volume.Ephemeral == nil || volume.Ephemeral.VolumeClaimTemplate == nil {
			continue
		}
		meta := metav1.ObjectMeta{Namespace: pod.Namespace, Name: ephemeral.VolumeClaimName(pod, &volume), UID: NewUID()}
		if claim := s.Claim(meta.Namespace, meta.Name); claim != nil && ephemeral.VolumeIsForPod(pod, claim) == nil {
			continue
		}
		meta.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(pod, v1.SchemeGroupVersion.WithKind("Pod"))}
		err = errors.Join(err, s.Put(ctx, &v1.PersistentVolumeClaim{ObjectMeta: meta, Spec: volume.Ephemeral.VolumeClaimTemplate.Spec}))
	}
	classes := s.Informers.Storage().V1().StorageClasses().Lister()
	for _, claim := range s.unboundClaims(pod) {
		if located := s.Index.Volumes.Locate(claim); located.Tie == reach.Reserved {
			err = errors.Join(err, s.bindClaim(ctx, claim, located.Volume))
			continue
		}
		if class, _ := volumeutil.GetDefaultClass(classes); class != nil && !storage.PersistentVolumeClaimHasClass(claim) {
			claim = claim.DeepCopy()
			claim.Spec.StorageClassName = &class.Name
			err = errors.Join(err, s.Put(ctx, claim))
		}
		if s.bindsImmediately(claim) {
			class, bindErr := s.bindImmediately(ctx, claim)
			if err = errors.Join(err, bindErr); class != "" {
				delayed = append(delayed, class)
			}
		}
	}
	return delayed, err
}

func (s *Sandbox) bindsImmediately(claim *v1.PersistentVolumeClaim) bool {
	classes := s.Informers.Storage().V1().StorageClasses().Lister()
	if class, err := classes.Get(storage.GetPersistentVolumeClaimClass(claim)); err == nil && metav1.HasAnnotation(class.ObjectMeta, immediateAnnotation) {
		return true
	}
	waits, _ := storage.IsDelayBindingMode(claim, classes) // a class without a mode does not
	return !waits
}

// bindImmediately gives a claim a free volume, or else lets its class make one later, where the pod fits.
func (s *Sandbox) bindImmediately(ctx context.Context, claim *v1.PersistentVolumeClaim) (delayedClass string, err error) {
	volume, err := s.matchingVolume(claim, nil)
	if err != nil {
		return "", err
	}
	if volume != nil {
		return "", s.bindClaim(ctx, claim, volume)
	}
	classes := s.Informers.Storage().V1().StorageClasses().Lister()
	if class, err := classes.Get(storage.GetPersistentVolumeClaimClass(claim)); err == nil {
		class = class.DeepCopy()
		class.VolumeBindingMode = new(storagev1.VolumeBindingWaitForFirstConsumer)
		metav1.SetMetaDataAnnotation(&class.ObjectMeta, immediateAnnotation, "true")
		return class.Name, s.Put(ctx, class)
	}
	if all, _ := classes.List(labels.Everything()); len(all) == 0 && ptr.Deref(claim.Spec.StorageClassName, "default") != "" {
		return "", fmt.Errorf("there are no StorageClasses and no free volume fits claim %s", claim.Name)
	}
	return "", nil
}

// matchingVolume returns the one that the claim would get, or nil. The node is nil for Immediate binding.
func (s *Sandbox) matchingVolume(claim *v1.PersistentVolumeClaim, node *v1.Node) (*v1.PersistentVolume, error) {
	class := storage.GetPersistentVolumeClaimClass(claim)
	free := s.Index.Volumes.Free(class)
	if volume := s.Index.Volumes.Locate(claim).Volume; volume != nil && storage.IsVolumeBoundToClaim(volume, claim) && storage.GetPersistentVolumeClass(volume) == class {
		free = append(free, volume)
	}
	// FindMatchingVolume leaves the access modes to its caller unless it is given a node.
	free = slices.DeleteFunc(free, func(volume *v1.PersistentVolume) bool { return !storage.CheckAccessModes(claim, volume) })
	slices.SortFunc(free, func(a, b *v1.PersistentVolume) int { return cmp.Compare(a.Name, b.Name) })
	return storage.FindMatchingVolume(claim, free, node, nil, node != nil, true)
}

// Bind runs a pod on a node, after BindClaims.
func (s *Sandbox) Bind(ctx context.Context, pod *v1.Pod, node *v1.Node) error {
	if err := s.BindClaims(ctx, pod, node); err != nil {
		return err
	}
	return s.Put(ctx, BoundTo(pod, node.Name))
}

// BindClaims gives each of a pod's unbound claims a free volume that the node can use, or else a new one.
func (s *Sandbox) BindClaims(ctx context.Context, pod *v1.Pod, node *v1.Node) error {
	for _, claim := range s.unboundClaims(pod) {
		volume, err := s.matchingVolume(claim, node)
		if err != nil {
			return err
		}
		if volume == nil {
			volume = s.newVolume(claim, node)
		}
		if err := s.bindClaim(ctx, claim, volume); err != nil {
			return err
		}
	}
	return nil
}

func provisionedName(claim *v1.PersistentVolumeClaim) string { return "pvc-" + string(claim.UID) }

// IsProvisioned reports whether a bound claim's volume was made for it, and was not a free one.
func IsProvisioned(claim reach.Claim) bool {
	return claim.Volume.Name == provisionedName(claim.PersistentVolumeClaim)
}

// newVolume is restricted to where the node is.
func (s *Sandbox) newVolume(claim *v1.PersistentVolumeClaim, node *v1.Node) *v1.PersistentVolume {
	className := storage.GetPersistentVolumeClaimClass(claim)
	volume := &v1.PersistentVolume{
		Name: provisionedName(claim), UID: NewUID(),
		Annotations: map[string]string{v1.BetaStorageClassAnnotation: provisionedClass},
		Spec:        v1.PersistentVolumeSpec{StorageClassName: className, AccessModes: claim.Spec.AccessModes, Capacity: claim.Spec.Resources.Requests},
	}
	if class, err := s.Informers.Storage().V1().StorageClasses().Lister().Get(className); err == nil {
		volume.Spec.CSI = &v1.CSIPersistentVolumeSource{Driver: class.Provisioner, VolumeHandle: volume.Name}
	}
	var term v1.NodeSelectorTerm
	for _, key := range s.topologyKeysFor(className) {
		if value, ok := node.Labels[key]; ok {
			term.MatchExpressions = append(term.MatchExpressions, v1.NodeSelectorRequirement{Key: key, Operator: v1.NodeSelectorOpIn, Values: []string{value}})
		}
	}
	if term.MatchExpressions != nil {
		volume.Spec.NodeAffinity = &v1.VolumeNodeAffinity{Required: &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{term}}}
	}
	return volume
}

func (s *Sandbox) bindClaim(ctx context.Context, claim *v1.PersistentVolumeClaim, volume *v1.PersistentVolume) error {
	volume, _, err := storage.GetBindVolumeToClaim(volume, claim)
	if err != nil {
		return err
	}
	claim = claim.DeepCopy()
	claim.Spec.VolumeName, claim.Status.Phase, volume.Status.Phase = volume.Name, v1.ClaimBound, v1.VolumeBound
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, storage.AnnBindCompleted, "yes")
	return errors.Join(s.Put(ctx, volume), s.Put(ctx, claim))
}
