package sandbox

import (
	"k8s.io/kubernetes/pkg/volume"
	volumeutil "k8s.io/kubernetes/pkg/volume/util"
	"k8s.io/utils/ptr"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// AttachesToOneNode reports whether a claim has a ReadWriteOnce disk. Nothing enforces the access mode of a file share.
func (s *Sandbox) AttachesToOneNode(claim reach.Claim) bool {
	if claim.Tie != reach.Bound || volumeutil.IsMultiAttachAllowed(volume.NewSpecFromPersistentVolume(claim.Volume, false)) {
		return false
	}
	source := claim.Volume.Spec.PersistentVolumeSource
	if source.CSI == nil {
		return source.NFS == nil && source.HostPath == nil && source.Local == nil && source.AzureFile == nil
	}
	driver, err := s.Informers.Storage().V1().CSIDrivers().Lister().Get(source.CSI.Driver)
	return err != nil || ptr.Deref(driver.Spec.AttachRequired, true)
}
