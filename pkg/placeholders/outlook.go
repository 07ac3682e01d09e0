package placeholders

import (
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/room"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/seats"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// mostKindsOfRival bounds the work for a node. With more kinds than this, one is taken to fit everywhere.
const mostKindsOfRival = 64

// outlook is the nodes as they are about to be, during one pass: terminating pods have left, and the pods that were given room have come.
type outlook struct {
	seats.Moment
	settled  map[int]fwk.NodeInfo
	arriving map[int][]room.Demand
	// rivals holds one waiting pod of each of the default scheduler's workloads.
	rivals       []room.Demand
	lowestRivals map[int]int64
	// wantedClaims are those that the waiting pods mount.
	wantedClaims sets.Set[cache.ObjectName]
}

func newOutlook(moment seats.Moment, waiting []*v1.Pod) *outlook {
	o := &outlook{Moment: moment, settled: map[int]fwk.NodeInfo{}, arriving: map[int][]room.Demand{}, lowestRivals: map[int]int64{}, wantedClaims: sets.New[cache.ObjectName]()}
	seen := sets.New[types.UID]()
	for _, pod := range waiting {
		for claim := range reach.ClaimNames(pod) {
			o.wantedClaims.Insert(cache.NewObjectName(pod.Namespace, claim))
		}
		workload := pod.UID
		if controller := metav1.GetControllerOfNoCopy(pod); controller != nil {
			workload = controller.UID
		}
		if !o.admitDaemon(pod) && !seen.Has(workload) && len(o.rivals) <= mostKindsOfRival {
			seen.Insert(workload)
			o.rivals = append(o.rivals, o.demandOf(pod))
		}
	}
	return o
}

// admitDaemon gives a DaemonSet's pod its room on a new node, which may not get ready without it.
func (o *outlook) admitDaemon(pod *v1.Pod) bool {
	position, ok := o.Topology.Position(seats.NamedNode(pod))
	if !ok || !members.IsDaemon(pod) || pod.Status.NominatedNodeName != "" || !snapshot.IsNew(o.Nodes[position].Node(), o.Now) {
		return false
	}
	if d := o.demandOf(pod); d.Readiness(position) <= snapshot.Starting && o.fits(d, position) && !o.HasTerminating(position) {
		o.take(d, position)
		return true
	}
	return false
}

func (o *outlook) demandOf(pod *v1.Pod) room.Demand { return room.DemandOf(o.Moment, infoOf(pod)) }

// leaves reports whether a pod's room is about to free. One that is stuck Terminating is not counted on for ever.
func (o *outlook) leaves(pod *v1.Pod) bool {
	return pod.DeletionTimestamp != nil && pod.DeletionTimestamp.After(o.SeatsLapsedBy())
}

func (o *outlook) node(position int) fwk.NodeInfo {
	if !o.HasTerminating(position) {
		return o.Nodes[position]
	}
	if o.settled[position] == nil {
		o.settled[position] = room.Without(o.Nodes[position], o.leaves)
	}
	return o.settled[position]
}

// ahead returns the pods that get room on a node before this one does.
func (o *outlook) ahead(d room.Demand, position int) []room.Demand {
	return slices.DeleteFunc(slices.Clone(o.arriving[position]), func(other room.Demand) bool {
		return priorityOf(other) < priorityOf(d) && !members.IsDaemon(other.Info.GetPod())
	})
}

func (o *outlook) fits(d room.Demand, position int) bool {
	return d.FitsOn(o.node(position), o.ahead(d, position)...)
}

func (o *outlook) take(d room.Demand, position int) {
	o.arriving[position] = append(o.arriving[position], d)
}

// contested reports whether a waiting pod of the default scheduler's will take room on the node as soon as it can, unless that is held.
func (o *outlook) contested(d room.Demand, position int) bool {
	return (o.HasTerminating(position) || d.Readiness(position) != snapshot.Open) && o.lowestRival(position) <= int64(priorityOf(d))
}

// noRival is above every priority.
const noRival = math.MaxInt64

// lowestRival returns the lowest priority among the waiting pods that a node will take once its room frees or opens.
func (o *outlook) lowestRival(position int) int64 {
	lowest, known := o.lowestRivals[position]
	if known {
		return lowest
	}
	if lowest = noRival; len(o.rivals) > mostKindsOfRival {
		lowest = math.MinInt64
	}
	for _, rival := range o.rivals {
		if int64(priorityOf(rival)) >= lowest || !rival.FitsOn(o.node(position)) {
			continue
		}
		// One that fits there now has been refused for another reason.
		if readiness := rival.Readiness(position); readiness != snapshot.Closed && (readiness != snapshot.Open || !rival.FitsOn(o.Nodes[position])) {
			lowest = int64(priorityOf(rival))
		}
	}
	o.lowestRivals[position] = lowest
	return lowest
}

func priorityOf(d room.Demand) int32 { return corehelpers.PodPriority(d.Info.GetPod()) }
