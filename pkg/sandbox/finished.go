package sandbox

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// noteFinished remembers the claims of a pod that the scheduler does not see.
func (s *Sandbox) noteFinished(pod *v1.Pod) {
	for name, ephemeral := range reach.ClaimNames(pod) {
		if claim := cache.NewObjectName(pod.Namespace, name); pod.Spec.NodeName != "" && !ephemeral {
			s.finished[claim] = append(s.finished[claim], pod.Name)
		}
	}
}

// Protectors returns the pods that keep a claim from being deleted: all that mount it and have had a node, even if they have finished.
func (s *Sandbox) Protectors(claim *v1.PersistentVolumeClaim) []string {
	bound := slices.DeleteFunc(s.Index.Mounters(claim), func(name string) bool {
		pod, err := s.Informers.Core().V1().Pods().Lister().Pods(claim.Namespace).Get(name)
		return err != nil || pod.Spec.NodeName == ""
	})
	return append(bound, s.finished[cache.MetaObjectToName(claim)]...)
}
