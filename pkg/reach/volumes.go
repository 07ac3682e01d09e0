package reach

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	storage "k8s.io/component-helpers/storage/volume"
)

const (
	byClaimRef  = "zonal-scheduler/claimRef"
	freeByClass = "zonal-scheduler/freeByClass"
)

// Volumes pairs claims with volumes. It reads the informer's store, so it is never behind
// an event that the scheduler has seen.
type Volumes struct {
	lister  corelisters.PersistentVolumeLister
	indexer cache.Indexer
}

// NewVolumes adds the indexes that it needs to the informer.
func NewVolumes(informer coreinformers.PersistentVolumeInformer) (Volumes, error) {
	v := Volumes{lister: informer.Lister(), indexer: informer.Informer().GetIndexer()}
	if _, added := v.indexer.GetIndexers()[byClaimRef]; added {
		return v, nil
	}
	return v, informer.Informer().AddIndexers(cache.Indexers{byClaimRef: func(obj any) ([]string, error) {
		if volume, ok := obj.(*v1.PersistentVolume); ok && volume.Spec.ClaimRef != nil {
			return []string{cache.NewObjectName(volume.Spec.ClaimRef.Namespace, volume.Spec.ClaimRef.Name).String()}, nil
		}
		return nil, nil
	}, freeByClass: func(obj any) ([]string, error) {
		if volume, ok := obj.(*v1.PersistentVolume); ok && volume.Spec.ClaimRef == nil && volume.DeletionTimestamp == nil {
			return []string{storage.GetPersistentVolumeClass(volume)}, nil
		}
		return nil, nil
	}})
}

// Free returns the volumes of a class that name no claim, in no order.
func (v Volumes) Free(class string) []*v1.PersistentVolume { return v.indexed(freeByClass, class) }

func (v Volumes) indexed(index, key string) []*v1.PersistentVolume {
	objects, _ := v.indexer.ByIndex(index, key) // the index exists
	volumes := make([]*v1.PersistentVolume, len(objects))
	for i, object := range objects {
		volumes[i] = object.(*v1.PersistentVolume)
	}
	return volumes
}

// Locate finds out what ties a claim to a place.
func (v Volumes) Locate(claim *v1.PersistentVolumeClaim) Claim {
	free := Claim{PersistentVolumeClaim: claim}
	if claim.Spec.VolumeName != "" {
		volume, err := v.lister.Get(claim.Spec.VolumeName)
		switch {
		case err != nil:
		case metav1.HasAnnotation(claim.ObjectMeta, storage.AnnBindCompleted):
			return tiedTo(claim, Bound, volume, zoneLabelsOf(volume))
		case volume.Spec.ClaimRef == nil || storage.IsVolumeBoundToClaim(volume, claim):
			return tiedTo(claim, Reserved, volume, zoneLabelsOf(volume))
		}
		return free
	}
	naming := slices.DeleteFunc(v.naming(claim.Namespace, claim.Name), func(volume *v1.PersistentVolume) bool {
		return !storage.IsVolumeBoundToClaim(volume, claim) || volume.DeletionTimestamp != nil
	})
	for _, volume := range naming {
		// The binder makes the same calls. The error is about the claim's selector, and then it binds nothing.
		if match, _ := storage.FindMatchingVolume(claim, []*v1.PersistentVolume{volume}, nil, nil, true, true); match != nil && storage.CheckAccessModes(claim, volume) {
			return tiedTo(claim, Reserved, volume, zoneLabelsOf(volume))
		}
	}
	if len(naming) > 0 {
		return Claim{PersistentVolumeClaim: claim, Tie: Mismatched, Volume: naming[0]}
	}
	if node := claim.Annotations[storage.AnnSelectedNode]; node != "" {
		return free.ChosenOn(node)
	}
	return free
}

// Promised returns a claim that does not exist yet, if a volume is reserved under its name.
func (v Volumes) Promised(namespace, name string) (Claim, bool) {
	for _, volume := range v.naming(namespace, name) {
		if volume.Spec.ClaimRef.UID == "" && volume.DeletionTimestamp == nil {
			claim := &v1.PersistentVolumeClaim{Namespace: namespace, Name: name}
			return tiedTo(claim, Reserved, volume, zoneLabelsOf(volume)), true
		}
	}
	return Claim{}, false
}

// Released returns the volumes that still hold the data of an earlier claim with this one's name.
func (v Volumes) Released(claim *v1.PersistentVolumeClaim) []*v1.PersistentVolume {
	return slices.DeleteFunc(v.naming(claim.Namespace, claim.Name), func(volume *v1.PersistentVolume) bool {
		return storage.IsVolumeBoundToClaim(volume, claim) || !Retained(volume)
	})
}

// Retained reports whether a volume's data outlives its claim.
func Retained(volume *v1.PersistentVolume) bool {
	return volume.DeletionTimestamp == nil && volume.Spec.PersistentVolumeReclaimPolicy != v1.PersistentVolumeReclaimDelete
}

func (v Volumes) naming(namespace, claim string) []*v1.PersistentVolume {
	volumes := v.indexed(byClaimRef, cache.NewObjectName(namespace, claim).String())
	slices.SortFunc(volumes, func(a, b *v1.PersistentVolume) int { return strings.Compare(a.Name, b.Name) })
	return volumes
}
