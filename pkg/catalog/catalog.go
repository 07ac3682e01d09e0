// Package catalog finds pods by selector, and selectors by pod, without walking all of them.
package catalog

import (
	"iter"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
)

// Catalog holds items that each stand for a pod at a place. It is not safe for concurrent use.
type Catalog[P, T comparable] struct {
	entries map[T]*entry[P, T]
	// A label key is indexed once a selector has used it: most labels are never selected on.
	indexed sets.Set[labelKey]
	byLabel Multimap[bucket, *entry[P, T]]
	kept    keptTallies[P, T]
	terms   map[termKey]*Term[P, T]
	byTerm  Multimap[bucket, *Term[P, T]]
}

type entry[P, T comparable] struct {
	item  T
	place P
	pod   *v1.Pod
	terms []*Term[P, T]
}

// bucket names the pods of a namespace, or of all, that have a label. The empty key stands for every pod.
type bucket struct{ namespace, key, value string }

type labelKey struct {
	key           string
	allNamespaces bool
}

// New returns an empty Catalog.
func New[P, T comparable]() *Catalog[P, T] {
	return &Catalog[P, T]{
		entries: map[T]*entry[P, T]{},
		indexed: sets.New[labelKey](),
		byLabel: Multimap[bucket, *entry[P, T]]{},
		terms:   map[termKey]*Term[P, T]{},
		byTerm:  Multimap[bucket, *Term[P, T]]{},
	}
}

// Add files an item under its pod's labels and affinity terms.
func (c *Catalog[P, T]) Add(item T, place P, info fwk.PodInfo) {
	e := &entry[P, T]{item: item, place: place, pod: info.GetPod()}
	c.entries[item] = e
	for b := range bucketsOf(e.pod) {
		if !c.indexed.Has(b.labelKey()) {
			continue
		}
		c.byLabel.Add(b, e)
		for kept := range c.kept.byBucket[b].All {
			if kept.query.finds(item, e.pod) {
				kept.Add(place, item)
			}
		}
	}
	c.addTerms(e, info)
}

// Remove undoes Add.
func (c *Catalog[P, T]) Remove(item T) {
	e, ok := c.entries[item]
	if !ok {
		return
	}
	delete(c.entries, item)
	for b := range bucketsOf(e.pod) {
		if !c.indexed.Has(b.labelKey()) {
			continue
		}
		c.byLabel.Remove(b, e)
		for kept := range c.kept.byBucket[b].All {
			kept.Remove(e.place, item)
		}
	}
	c.removeTerms(e)
}

// AtMost returns a bound on the items that the terms match, without walking them.
func (c *Catalog[P, T]) AtMost(terms ...fwk.AffinityTerm) (count int) {
	for _, term := range terms {
		count += c.countIn(narrowest(term, c.countLabelled))
	}
	return count
}

func (c *Catalog[P, T]) countIn(buckets []bucket) (count int) {
	for _, b := range buckets {
		count += c.byLabel[b].Len()
	}
	return count
}

// countLabelled counts a bucket, and starts to index its key if that is new.
func (c *Catalog[P, T]) countLabelled(wanted bucket) int {
	if key := wanted.labelKey(); !c.indexed.Has(key) {
		c.indexed.Insert(key)
		for _, e := range c.entries {
			for b := range bucketsOf(e.pod) {
				if b.labelKey() == key {
					c.byLabel.Add(b, e)
				}
			}
		}
	}
	return c.byLabel[wanted].Len()
}

func (b bucket) labelKey() labelKey {
	return labelKey{key: b.key, allNamespaces: b.namespace == metav1.NamespaceAll}
}

func bucketsOf(pod *v1.Pod) iter.Seq[bucket] {
	return func(yield func(bucket) bool) {
		for _, namespace := range [...]string{pod.Namespace, metav1.NamespaceAll} {
			if !yield(bucket{namespace: namespace}) {
				return
			}
			for key, value := range pod.Labels {
				if !yield(bucket{namespace, key, value}) {
					return
				}
			}
		}
	}
}

// narrowest returns buckets that hold every pod that the term matches, and as little else as it can. No pod is in two.
func narrowest(term fwk.AffinityTerm, size func(bucket) int) []bucket {
	requirements, selectable := term.Selector.Requirements()
	if !selectable {
		return nil
	}
	namespaces := []string{metav1.NamespaceAll}
	if labels.MatchesNothing(term.NamespaceSelector) {
		namespaces = term.Namespaces.UnsortedList()
	}
	var best []bucket
	fewest := -1
	consider := func(key string, values []string) {
		var buckets []bucket
		total := 0
		for _, namespace := range namespaces {
			for _, value := range values {
				buckets = append(buckets, bucket{namespace, key, value})
				total += size(bucket{namespace, key, value})
			}
		}
		if fewest < 0 || total < fewest {
			best, fewest = buckets, total
		}
	}
	for _, r := range requirements {
		if op := r.Operator(); op == selection.Equals || op == selection.DoubleEquals || op == selection.In {
			consider(r.Key(), slices.Compact(slices.Sorted(slices.Values(r.ValuesUnsorted()))))
		}
	}
	if fewest < 0 {
		consider("", []string{""})
	}
	return best
}
