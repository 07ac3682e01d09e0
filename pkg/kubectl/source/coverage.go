package source

import (
	"reflect"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

// coverage is what the lists of a dump show about how much of the cluster was asked for. The tools that collect
// dumps write a typed list, such as a PodList, for each kind and namespace, even an empty one. kubectl get writes
// one List, which does not say.
type coverage struct {
	// listed and failed hold the names of kinds.
	listed, failed sets.Set[string]
	// namespaces are known to exist, and covered have a PodList of their own.
	namespaces, covered sets.Set[string]
	// emptyPodLists are counted by file.
	emptyPodLists map[string]int
	// allPods is set by a list of pods that is not of one namespace, and fromGet by any List.
	allPods, fromGet bool
}

func newCoverage() coverage {
	// Every cluster has this namespace, and only a dump of all of them includes it.
	return coverage{listed: sets.New[string](), failed: sets.New[string](), namespaces: sets.New(v1.NamespaceNodeLease), covered: sets.New[string](), emptyPodLists: map[string]int{}}
}

func (c *coverage) note(f file, document outline, objects []sandbox.Object) {
	withPods, hasNamespaces := sets.New[string](), false
	for _, object := range objects {
		c.listed.Insert(reflect.TypeOf(object).Elem().Name())
		switch object.(type) {
		case *v1.Pod:
			withPods.Insert(object.GetNamespace())
		case *v1.Namespace:
			c.namespaces.Insert(object.GetName())
			hasNamespaces = true
		}
	}
	c.allPods = c.allPods || withPods.Len() > 1 || withPods.Len() > 0 && hasNamespaces
	c.fromGet = c.fromGet || document.kind == "List"
	items, isList := document.listed()
	if f.inBundle {
		items, isList = f.implied(), true
	}
	k, known := kindOf(items)
	if !isList || !known {
		return
	}
	if c.listed.Insert(k.name); k.name != "Pod" {
		return
	}
	if withPods.Len() == 0 {
		// Printed to one stream, lists do not say whose they are. But kube-public and kube-node-lease have no pods.
		c.emptyPodLists[f.path]++
		c.allPods = c.allPods || c.emptyPodLists[f.path] > 1
		if f.kind == k {
			withPods.Insert(f.namespace)
		}
	}
	c.covered.Insert(withPods.UnsortedList()...)
}

// noteErrors takes a support bundle's file of errors about a kind.
func (c *coverage) noteErrors(k kind, content []byte) {
	if !slices.Contains([]string{"", "null", "[]", "{}"}, string(content)) {
		c.failed.Insert(k.name)
	}
}

func (c *coverage) has(kind string) bool { return c.listed.Has(kind) && !c.failed.Has(kind) }

func (c *coverage) isCollected() bool { return c.covered.Len()+len(c.emptyPodLists) > 0 }

func (c *coverage) isPartial() bool {
	return c.isCollected() && !c.allPods && (c.failed.Has("Pod") || !c.covered.IsSuperset(c.namespaces))
}
