package neverworse

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	storage "k8s.io/component-helpers/storage/volume"

	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

type disk struct {
	claim  *v1.PersistentVolumeClaim
	volume *v1.PersistentVolume
	// home lists the nodes that the volume reaches.
	home []string
	// restored is set if the history, not a scheduler, chose the home.
	restored bool
}

// reserved reports whether a volume names the claim and the binder has yet to act.
func (d disk) reserved() bool { return d.volume != nil && d.claim.Spec.VolumeName == "" }

// reaches reports whether the home has a node in the same domain as the given one.
func (d disk) reaches(key, node string) bool {
	return slices.ContainsFunc(d.home, func(own string) bool { return domain(key, own) == domain(key, node) })
}

// fixed reports whether the member's volume has settled its domain on a key.
func (m *member) fixed(key string) bool {
	return m.home != nil && (m.class == f.Local || (m.class == f.Zonal && key == f.Zone))
}

func storageClasses() []runtime.Object {
	classes := f.Classes()
	class := classes[0].(*storagev1.StorageClass).DeepCopy()
	class.ObjectMeta = metav1.ObjectMeta{Name: regional}
	return append(classes, class)
}

func (w *world) createClaim(m *member) {
	m.claim = namespace.Claim(m.claimName(m.ordinal), m.class)
	m.claim.CreationTimestamp = metav1.NewTime(w.now())
	if m.kind == operator {
		for _, label := range m.groupLabel() {
			label(&m.claim.ObjectMeta)
		}
	}
	w.box.Add(m.claim)
}

// createVolume makes the volume that the member's class would give it on a node, and reserves it.
func (w *world) createVolume(m *member, node string) {
	place := f.InZone(node)
	switch m.class {
	case f.Local:
		place = f.OnNode(node)
	case regional:
		next := w.zones[(slices.Index(w.zones, f.ZoneOf(node))+1)%len(w.zones)]
		place = append(place, f.Where(f.DriverZone, next)...)
	}
	m.volume, m.home = namespace.Reserved(m.claim.Name, m.class, place), nil
	m.volume.Status.Phase = v1.VolumeAvailable
	for _, candidate := range w.nodes {
		if storage.CheckNodeAffinity(m.volume, candidate.Labels) == nil {
			m.home = append(m.home, candidate.Name)
		}
	}
	w.box.Add(m.volume)
}

func (w *world) bindClaim(m *member) {
	if !m.reserved() {
		return
	}
	m.volume, m.claim = m.volume.DeepCopy(), m.claim.DeepCopy()
	m.volume.Spec.ClaimRef.UID, m.volume.Status.Phase = m.claim.UID, v1.VolumeBound
	m.claim.Spec.VolumeName, m.claim.Status.Phase = m.volume.Name, v1.ClaimBound
	metav1.SetMetaDataAnnotation(&m.claim.ObjectMeta, storage.AnnBindCompleted, "yes")
	w.box.Add(m.volume)
	w.box.Add(m.claim)
}

// provision passes over a reserved volume that the node cannot reach, as the stock scheduler has it do.
func (w *world) provision(m *member, node string) {
	if !m.reaches(f.Host, node) {
		w.createVolume(m, node)
	}
	w.bindClaim(m)
}

func (w *world) discardDisk(m *member) {
	w.deletePod(m)
	if m.claim != nil {
		w.remove(m.claim)
	}
	if m.volume != nil {
		w.remove(m.volume)
	}
	m.disk = disk{}
}

// restoreDisk leaves the binder until the next step, so the pod is tried while its volume is only reserved.
func (w *world) restoreDisk(m *member, node string) {
	w.discardDisk(m)
	w.createClaim(m)
	w.createVolume(m, node)
	m.since, m.restored = w.now(), true
	w.reshaped[m.group], w.restored[m.group] = true, true
}

// leaveDisk makes a bound claim whose pod no scheduler has seen.
func (w *world) leaveDisk(m *member, node string) {
	w.restoreDisk(m, node)
	w.bindClaim(m)
}
