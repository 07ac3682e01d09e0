package pin

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	storage "k8s.io/component-helpers/storage/volume"
	stock "k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// offerFingerprint speaks for VolumeBinding where all of a pod's claims need volumes that exist already. It then
// refuses alike all nodes that reach no free volume, and would walk all volumes of the class for each.
func (p *Plugin) offerFingerprint(c *cycle.Cycle) {
	classes := p.handle.SharedInformerFactory().Storage().V1().StorageClasses()
	isStatic := func(claim reach.Claim) bool {
		class, err := classes.Lister().Get(storage.GetPersistentVolumeClaimClass(claim.PersistentVolumeClaim))
		return err == nil && class.Provisioner == storage.NotSupportedProvisioner
	}
	if len(c.Claims) == 0 || slices.ContainsFunc(c.Claims, func(claim reach.Claim) bool { return claim.Tie != reach.Free || !isStatic(claim) }) {
		return
	}
	c.OfferFingerprint(stock.VolumeBinding, func() cycle.Fingerprint {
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
