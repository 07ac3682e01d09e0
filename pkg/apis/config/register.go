package config

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	configv1 "k8s.io/kube-scheduler/config/v1"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
)

// The scheduler decodes arguments with one scheme, and converts them with another that it
// builds later from its SchemeBuilder.
func init() {
	_ = addKnownTypes(scheme.Scheme)
	configv1.SchemeBuilder.Register(addKnownTypes)
}

// While there is one version, the same types serve as the internal ones.
func addKnownTypes(s *runtime.Scheme) error {
	for _, version := range []schema.GroupVersion{configv1.SchemeGroupVersion, schedulerconfig.SchemeGroupVersion} {
		s.AddKnownTypes(version, &VolumeZonePinArgs{}, &VolumeZoneSpreadArgs{})
	}
	return nil
}
