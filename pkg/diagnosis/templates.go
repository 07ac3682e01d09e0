package diagnosis

import (
	appsv1 "k8s.io/api/apps/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
)

// mindingOldTemplate says of each edit what more it takes, if the pod's StatefulSet would make the pod again without it.
func (e *exam) mindingOldTemplate(finding Finding) Finding {
	set, more := e.Self.Set, ""
	switch {
	case set == nil:
	case members.BelowPartition(set, members.FirstOrdinal(set)+e.Self.Ordinal):
		more = "the StatefulSet's partition must be lowered to include this pod"
	// Without that field, its controller keeps the old template for the pods that a rollout has not reached.
	case set.Spec.UpdateStrategy.Type == appsv1.RollingUpdateStatefulSetStrategyType && set.Spec.UpdateStrategy.RollingUpdate == nil:
		more = "set the StatefulSet's updateStrategy.rollingUpdate.partition to 0"
	}
	for i, way := range finding.Alternatives {
		if way.editsTemplate() {
			finding.Alternatives[i] = way.but(more)
		}
	}
	return finding
}
