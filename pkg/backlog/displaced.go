package backlog

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
)

// Displaced is a pod that got a node after it had asked for one because of seats. An autoscaler
// sees the seats' places as free, and would evict the pod to take that node away again.
type Displaced struct {
	Pod *v1.Pod
	By  []*members.Member
}

// Displaced forgets those for which stillIs is false, and returns the others.
func (b *Backlog) Displaced(stillIs func(Displaced) bool) (all []Displaced) {
	b.mu.Lock()
	all = slices.Collect(maps.Values(b.displaced))
	b.mu.Unlock()
	return slices.DeleteFunc(all, func(d Displaced) bool {
		if stillIs(d) {
			return false
		}
		b.forgetDisplaced(d.Pod.UID)
		return true
	})
}

func (b *Backlog) forgetDisplaced(pod types.UID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.displaced, pod)
}
