package sandbox

import (
	"cmp"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	storage "k8s.io/component-helpers/storage/volume"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// A volume from the cluster is dated, and so is newer than any that the sandbox has made or that a manifest gives.
const dated, undated = "/dated/", "/undated/"

// byRestriction files a volume under its class, whether it is dated, and its topology keys.
var byRestriction = Lookup[*v1.PersistentVolume]{Name: "zonal-scheduler/restriction", Key: func(volume *v1.PersistentVolume) string {
	class, age := storage.GetPersistentVolumeClass(volume), dated
	if class == provisionedClass {
		class = volume.Spec.StorageClassName
	}
	if volume.CreationTimestamp.IsZero() {
		age = undated
	}
	return class + age + strings.Join(topologyKeysOf(volume), " ")
}}

func topologyKeysOf(volume *v1.PersistentVolume) (keys []string) {
	for _, requirement := range slices.Concat(reach.Claim{Volume: volume}.Demands()...) {
		keys = append(keys, requirement.Key)
	}
	return keys
}

// topologyKeysFor returns those of the newest volume of a class, which shows what the driver writes now.
// Without one, it returns the zone keys.
func (s *Sandbox) topologyKeysFor(class string) []string {
	informer := s.Informers.Core().V1().PersistentVolumes().Informer()
	for _, age := range []string{dated, undated} {
		restrictions := slices.DeleteFunc(byRestriction.Keys(informer), func(key string) bool { return !strings.HasPrefix(key, class+age) })
		// If all agree, it does not matter which is the newest.
		if len(restrictions) == 1 {
			return strings.Fields(strings.TrimPrefix(restrictions[0], class+age))
		}
		var volumes []*v1.PersistentVolume
		for _, restriction := range restrictions {
			volumes = append(volumes, byRestriction.Find(informer, restriction)...)
		}
		if len(volumes) > 0 {
			return topologyKeysOf(slices.MaxFunc(volumes, func(a, b *v1.PersistentVolume) int {
				return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
			}))
		}
	}
	return s.Settings.ZoneKeys
}
