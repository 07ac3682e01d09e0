package simulate

import (
	"slices"

	v1 "k8s.io/api/core/v1"
)

// streak is consecutive pods that would get the same answer, so that a retry asks once for all of them.
type streak[K comparable] struct {
	// key is what they have in common. It is zero for a pod that is like no other.
	key  K
	pods []*v1.Pod
}

// streaks is a list of pods. No streak in it is empty.
type streaks[K comparable] []streak[K]

// add may keep the slice of pods.
func (list *streaks[K]) add(key K, pods ...*v1.Pod) {
	var unique K
	if last := len(*list) - 1; last >= 0 && key != unique && (*list)[last].key == key {
		(*list)[last].pods = append((*list)[last].pods, pods...)
	} else {
		*list = append(*list, streak[K]{key, pods})
	}
}

func (list streaks[K]) count() (pods int) {
	for _, s := range list {
		pods += len(s.pods)
	}
	return pods
}

func (list streaks[K]) pods() (pods []*v1.Pod) {
	for _, s := range list {
		pods = append(pods, s.pods...)
	}
	return pods
}

func (list streaks[K]) clone() streaks[K] {
	list = slices.Clone(list)
	for i := range list {
		list[i].pods = slices.Clone(list[i].pods)
	}
	return list
}

// narrow replaces each streak's pods with some of them.
func (list *streaks[K]) narrow(keep func([]*v1.Pod) []*v1.Pod) {
	for i, s := range *list {
		(*list)[i].pods = keep(s.pods)
	}
	*list = slices.DeleteFunc(*list, func(s streak[K]) bool { return len(s.pods) == 0 })
}
