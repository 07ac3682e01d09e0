package plugins

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler"
	intree "k8s.io/kubernetes/pkg/scheduler/framework/plugins"
)

// hideClaims spares the next cycle upstream's walk over all claims in use. It does nothing beside a plugin
// that is neither upstream's nor ours, since that may want to know of any claim.
func (s *Suite) hideClaims(sched *scheduler.Scheduler) {
	known := intree.NewInTreeRegistry()
	maps.Copy(known, s.Registry())
	for _, fw := range sched.Profiles {
		if slices.ContainsFunc(fw.ListPlugins().Names(), func(plugin string) bool { return known[plugin] == nil }) {
			return
		}
	}
	for name, p := range s.Profiles {
		claims := sched.Profiles[name].SharedInformerFactory().Core().V1().PersistentVolumeClaims().Informer().GetStore()
		p.mayHideClaim = func(key string) bool {
			claim, exists, _ := claims.GetByKey(key) // reading a store cannot fail
			return exists && !slices.Contains(claim.(*v1.PersistentVolumeClaim).Spec.AccessModes, v1.ReadWriteOncePod)
		}
	}
}
