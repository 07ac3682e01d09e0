package pin

import (
	"cmp"
	"slices"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	storage "k8s.io/component-helpers/storage/volume"
	stock "k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// offerFingerprint speaks for VolumeBinding where a provisioner would answer alike for every node. That filter then
// tells nodes apart only by the free volumes that they reach, and would walk all volumes of the class for each.
func (p *Plugin) offerFingerprint(c *cycle.Cycle) {
	if len(c.Claims) == 0 {
		return
	}
	c.OfferFingerprint(stock.VolumeBinding, func() cycle.Fingerprint {
		if slices.ContainsFunc(c.Claims, func(claim reach.Claim) bool { return claim.Tie != reach.Free || p.provisioningVariesByNode(claim) }) {
			return nil
		}
		hashes, seen := make([]uint64, len(c.Nodes)), sets.New[*reach.Set]()
		for _, claim := range c.Claims {
			for _, volume := range p.index.Volumes.Free(storage.GetPersistentVolumeClaimClass(claim.PersistentVolumeClaim)) {
				if volume.Spec.Capacity.Storage().Cmp(*claim.Spec.Resources.Requests.Storage()) < 0 {
					continue
				}
				// A node that reaches one is judged by itself. The binder goes by node affinity alone.
				if reached := c.Topology.Home(claim.BoundTo(volume).AsEphemeral()); !seen.Has(reached) {
					seen.Insert(reached)
					for _, position := range reached.Nodes {
						hashes[position] = uint64(1 + position)
					}
				}
			}
		}
		return func(position int) uint64 { return hashes[position] }
	})
}

// provisioningVariesByNode is false if the claim's class makes no volumes, or names no topology and reports room for it nowhere.
func (p *Plugin) provisioningVariesByNode(claim reach.Claim) bool {
	informers := p.handle.SharedInformerFactory().Storage().V1()
	class, err := informers.StorageClasses().Lister().Get(storage.GetPersistentVolumeClaimClass(claim.PersistentVolumeClaim))
	if err != nil || class.Provisioner == storage.NotSupportedProvisioner {
		return err != nil
	}
	capacities, _ := informers.CSIStorageCapacities().Lister().List(labels.Everything()) // listing a store cannot fail
	return len(class.AllowedTopologies) > 0 || slices.ContainsFunc(capacities, func(capacity *storagev1.CSIStorageCapacity) bool {
		largest := cmp.Or(capacity.MaximumVolumeSize, capacity.Capacity)
		return capacity.StorageClassName == class.Name && largest != nil && largest.Value() >= claim.Spec.Resources.Requests.Storage().Value()
	})
}
