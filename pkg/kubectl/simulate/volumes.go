package simulate

import (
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

	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

func (w *world) claim(namespace, name string) *v1.PersistentVolumeClaim {
	claim, _ := w.box.Informers.Core().V1().PersistentVolumeClaims().Lister().PersistentVolumeClaims(namespace).Get(name) // nil if there is none
	return claim
}

func (w *world) unboundClaims(pod *v1.Pod) (claims []*v1.PersistentVolumeClaim) {
	for name := range reach.ClaimNames(pod) {
		if claim := w.claim(pod.Namespace, name); claim != nil && !metav1.HasAnnotation(claim.ObjectMeta, storage.AnnBindCompleted) {
			claims = append(claims, claim)
		}
	}
	return claims
}

// prepareClaims does what the controllers and the API server do before a pod can be scheduled.
func (w *world) prepareClaims(pod *v1.Pod) {
	for _, volume := range pod.Spec.Volumes {
		if volume.Ephemeral == nil || volume.Ephemeral.VolumeClaimTemplate == nil {
			continue
		}
		meta := metav1.ObjectMeta{Namespace: pod.Namespace, Name: ephemeral.VolumeClaimName(pod, &volume), UID: sandbox.NewUID()}
		meta.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(pod, v1.SchemeGroupVersion.WithKind("Pod"))}
		w.put(&v1.PersistentVolumeClaim{ObjectMeta: meta, Spec: volume.Ephemeral.VolumeClaimTemplate.Spec})
	}
	classes := w.box.Informers.Storage().V1().StorageClasses().Lister()
	for _, claim := range w.unboundClaims(pod) {
		if located := w.box.Index.Volumes.Locate(claim); located.Tie == reach.Reserved {
			w.bind(claim, located.Volume)
			continue
		}
		if class, _ := volumeutil.GetDefaultClass(classes); class != nil && !storage.PersistentVolumeClaimHasClass(claim) {
			claim = claim.DeepCopy()
			claim.Spec.StorageClassName = &class.Name
			w.put(claim)
		}
		if delayed, _ := storage.IsDelayBindingMode(claim, classes); !delayed { // a class without a mode is not delayed
			w.bindImmediately(claim)
		}
	}
}

// bindImmediately gives a claim a free volume, or else lets its class make one later, where the pod fits.
func (w *world) bindImmediately(claim *v1.PersistentVolumeClaim) {
	classes := w.box.Informers.Storage().V1().StorageClasses().Lister()
	if volume, err := storage.FindMatchingVolume(claim, w.volumesFor(claim), nil, nil, false, true); w.check(err) && volume != nil {
		w.bind(claim, volume)
	} else if class, err := classes.Get(storage.GetPersistentVolumeClaimClass(claim)); err == nil {
		w.assumptions.Insert(fmt.Sprintf("New volumes of StorageClass %s are made where their pod fits. It has Immediate binding, so they may not be.", class.Name))
		class = class.DeepCopy()
		class.VolumeBindingMode = new(storagev1.VolumeBindingWaitForFirstConsumer)
		w.put(class)
	} else if all, _ := classes.List(labels.Everything()); len(all) == 0 && ptr.Deref(claim.Spec.StorageClassName, "default") != "" {
		w.check(fmt.Errorf("there are no StorageClasses and no free volume fits claim %s", claim.Name))
	}
}

// volumesFor checks the access modes, which FindMatchingVolume leaves to its caller unless it is given a node.
func (w *world) volumesFor(claim *v1.PersistentVolumeClaim) []*v1.PersistentVolume {
	volumes, _ := w.box.Informers.Core().V1().PersistentVolumes().Lister().List(labels.Everything()) // listing a store cannot fail
	return slices.DeleteFunc(volumes, func(volume *v1.PersistentVolume) bool { return !storage.CheckAccessModes(claim, volume) })
}

// provision gives each of a placed pod's unbound claims a free volume, or else a new one.
func (w *world) provision(pod *v1.Pod, node *v1.Node) {
	for _, claim := range w.unboundClaims(pod) {
		volumes := w.volumesFor(claim)
		volume, err := storage.FindMatchingVolume(claim, volumes, node, nil, true, true)
		if !w.check(err) {
			return
		}
		if volume == nil {
			volume = w.newVolume(claim, node, volumes)
		}
		w.bind(claim, volume)
	}
}

// newVolume is restricted on the same keys as an existing volume of its class, or else to the node's zone.
func (w *world) newVolume(claim *v1.PersistentVolumeClaim, node *v1.Node, existing []*v1.PersistentVolume) *v1.PersistentVolume {
	className, keys := storage.GetPersistentVolumeClaimClass(claim), w.box.Settings.ZoneKeys
	if i := slices.IndexFunc(existing, func(v *v1.PersistentVolume) bool { return storage.GetPersistentVolumeClass(v) == className }); i >= 0 {
		keys = nil
		for _, requirement := range slices.Concat(reach.Claim{Volume: existing[i]}.Demands()...) {
			keys = append(keys, requirement.Key)
		}
	}
	volume := &v1.PersistentVolume{
		Name: "pvc-" + string(claim.UID), UID: sandbox.NewUID(),
		Spec: v1.PersistentVolumeSpec{StorageClassName: className, AccessModes: claim.Spec.AccessModes, Capacity: claim.Spec.Resources.Requests},
	}
	if class, err := w.box.Informers.Storage().V1().StorageClasses().Lister().Get(className); err == nil {
		volume.Spec.CSI = &v1.CSIPersistentVolumeSource{Driver: class.Provisioner, VolumeHandle: volume.Name}
	}
	var term v1.NodeSelectorTerm
	for _, key := range keys {
		if value, ok := node.Labels[key]; ok {
			term.MatchExpressions = append(term.MatchExpressions, v1.NodeSelectorRequirement{Key: key, Operator: v1.NodeSelectorOpIn, Values: []string{value}})
		}
	}
	if term.MatchExpressions != nil {
		volume.Spec.NodeAffinity = &v1.VolumeNodeAffinity{Required: &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{term}}}
	}
	return volume
}

func (w *world) bind(claim *v1.PersistentVolumeClaim, volume *v1.PersistentVolume) {
	volume, _, err := storage.GetBindVolumeToClaim(volume, claim)
	if !w.check(err) {
		return
	}
	claim = claim.DeepCopy()
	claim.Spec.VolumeName, claim.Status.Phase, volume.Status.Phase = volume.Name, v1.ClaimBound, v1.VolumeBound
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, storage.AnnBindCompleted, "yes")
	w.put(volume)
	w.put(claim)
}
