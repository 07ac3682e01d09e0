package diagnosis

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// Object names an API object, which may be gone.
type Object struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// The kinds of Object, apart from workloads.
const (
	KindNode   = "Node"
	KindPod    = members.KindPod
	KindClaim  = "PersistentVolumeClaim"
	KindVolume = "PersistentVolume"
	KindClass  = "StorageClass"
)

// objectsOfAKind bounds the nodes and the pods that a finding lists as involved.
const objectsOfAKind = 10

func (o Object) compare(other Object) int {
	return cmp.Or(cmp.Compare(o.Kind, other.Kind), cmp.Compare(o.Namespace, other.Namespace), cmp.Compare(o.Name, other.Name))
}

func (o Object) nameFrom(namespace string) string {
	if o.Namespace != "" && o.Namespace != namespace {
		return o.Namespace + "/" + o.Name
	}
	return o.Name
}

func nodeNamed(name string) Object { return Object{Kind: KindNode, Name: name} }

func (e *exam) node(position int) Object { return nodeNamed(e.Topology.Node(position).Name) }

func (e *exam) nodeObjects(positions []int) []Object {
	objects := make([]Object, len(positions))
	for i, position := range positions {
		objects[i] = e.node(position)
	}
	return objects
}

func podObject(pod *v1.Pod) Object { return Object{KindPod, pod.Namespace, pod.Name} }

// podObjects lists each pod once, in order.
func podObjects(pods []*v1.Pod) []Object {
	objects := make([]Object, len(pods))
	for i, pod := range pods {
		objects[i] = podObject(pod)
	}
	slices.SortFunc(objects, Object.compare)
	return slices.Compact(objects)
}

func claimObject(claim reach.Claim) Object { return Object{KindClaim, claim.Namespace, claim.Name} }

func volumeObject(name string) Object { return Object{Kind: KindVolume, Name: name} }

// storageObjects returns claims and their volumes.
func storageObjects(claims ...reach.Claim) (objects []Object) {
	for _, claim := range claims {
		if objects = append(objects, claimObject(claim)); claim.Volume != nil {
			objects = append(objects, volumeObject(claim.Volume.Name))
		}
	}
	return objects
}

func few[T int | *v1.Pod](all []T) []T { return all[:min(len(all), objectsOfAKind)] }
