// Package catalog finds pods by selector, and selectors by pod, without walking all of them.
// It answers with a superset, and leaves the exact match to the caller.
package catalog

import (
	"iter"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
)

// Catalog holds items that each stand for a pod. It is not safe for concurrent use,
// and one query must end before the next begins.
type Catalog[T comparable] struct {
	entries map[T]*entry[T]
	// A label key is indexed once a selector has used it: most labels are never selected on.
	indexed sets.Set[labelKey]
	byLabel Multimap[bucket, *entry[T]]
	byTerm  Multimap[bucket, *entry[T]]
	query   int
}

type entry[T comparable] struct {
	item        T
	pod         *v1.Pod
	termBuckets []bucket
	lastQuery   int
}

// bucket names the pods of a namespace, or of all, that have a label. The empty key stands for every pod.
type bucket struct{ namespace, key, value string }

type labelKey struct {
	key           string
	allNamespaces bool
}

// New returns an empty Catalog.
func New[T comparable]() *Catalog[T] {
	return &Catalog[T]{
		entries: map[T]*entry[T]{},
		indexed: sets.New[labelKey](),
		byLabel: Multimap[bucket, *entry[T]]{},
		byTerm:  Multimap[bucket, *entry[T]]{},
	}
}

// Add files an item under its pod's labels and affinity terms.
func (c *Catalog[T]) Add(item T, info fwk.PodInfo) {
	e := &entry[T]{item: item, pod: info.GetPod()}
	c.entries[item] = e
	for b := range bucketsOf(e.pod) {
		if c.indexed.Has(b.labelKey()) {
			c.byLabel.Add(b, e)
		}
	}
	for term := range termsOf(info) {
		e.termBuckets = append(e.termBuckets, narrowest(term, func(b bucket) int { return c.byTerm[b].Len() })...)
	}
	for _, b := range e.termBuckets {
		c.byTerm.Add(b, e)
	}
}

// Remove undoes Add.
func (c *Catalog[T]) Remove(item T) {
	e, ok := c.entries[item]
	if !ok {
		return
	}
	delete(c.entries, item)
	for b := range bucketsOf(e.pod) {
		c.byLabel.Remove(b, e)
	}
	for _, b := range e.termBuckets {
		c.byTerm.Remove(b, e)
	}
}

// SelectedBy yields, once each, every item that one of the terms may match.
func (c *Catalog[T]) SelectedBy(terms ...fwk.AffinityTerm) iter.Seq[T] {
	return c.collect(c.byLabel, func(yield func(bucket) bool) {
		for _, term := range terms {
			for _, b := range narrowest(term, c.countLabelled) {
				if !yield(b) {
					return
				}
			}
		}
	})
}

// AtMost returns a bound on the items that the terms match, without walking them.
func (c *Catalog[T]) AtMost(terms ...fwk.AffinityTerm) (count int) {
	for _, term := range terms {
		for _, b := range narrowest(term, c.countLabelled) {
			count += c.byLabel[b].Len()
		}
	}
	return count
}

// Selecting yields, once each, every item with an affinity term that may match the pod.
func (c *Catalog[T]) Selecting(pod *v1.Pod) iter.Seq[T] {
	return c.collect(c.byTerm, bucketsOf(pod))
}

func (c *Catalog[T]) collect(index Multimap[bucket, *entry[T]], buckets iter.Seq[bucket]) iter.Seq[T] {
	return func(yield func(T) bool) {
		c.query++
		for b := range buckets {
			for e := range index[b].All {
				if e.lastQuery == c.query {
					continue
				}
				e.lastQuery = c.query
				if !yield(e.item) {
					return
				}
			}
		}
	}
}

// countLabelled counts a bucket, and starts to index its key if that is new.
func (c *Catalog[T]) countLabelled(wanted bucket) int {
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

// narrowest returns buckets that hold every pod that the term matches, and as little else as it can.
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
			consider(r.Key(), r.ValuesUnsorted())
		}
	}
	if fewest < 0 {
		consider("", []string{""})
	}
	return best
}
