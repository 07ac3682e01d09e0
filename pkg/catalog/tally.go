package catalog

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
)

const (
	// A tally is kept up to date if making it took a walk over this many items.
	fewestWorthKeeping = 16
	// Kept tallies are dropped once there are this many, or once they have held this many items between them.
	mostKept, mostItemsKept = 2048, 500_000
)

// Tally holds items by place, and no empty place. It changes with its Catalog, and callers must not change it.
type Tally[P, T comparable] struct{ Table[P, []T] }

// All yields the items.
func (t *Tally[P, T]) All(yield func(T) bool) {
	for _, items := range t.Values {
		for _, item := range items {
			if !yield(item) {
				return
			}
		}
	}
}

// Add files an item.
func (t *Tally[P, T]) Add(place P, item T) {
	items := t.Edit(place)
	*items = append(*items, item)
}

// Remove undoes Add, and does nothing if the item is not there.
func (t *Tally[P, T]) Remove(place P, item T) {
	items := t.Get(place)
	switch i, last := slices.Index(items, item), len(items)-1; {
	case i < 0:
	case last == 0:
		t.Delete(place)
	default:
		items[i] = items[last]
		*t.Edit(place) = slices.Delete(items, last, last+1)
	}
}

// Query asks for the items whose pod a term selects, as MaySelect judges that.
type Query[T comparable] struct {
	Term fwk.AffinityTerm

	conditions []func(T) bool
	variant    string
}

// And narrows the query. The condition's answer for an item must never change, and must be the same wherever it has this name.
func (q Query[T]) And(name string, condition func(T) bool) Query[T] {
	q.conditions, q.variant = append(slices.Clip(q.conditions), condition), q.variant+"\x00"+name
	return q
}

func (q Query[T]) finds(item T, pod *v1.Pod) bool {
	return MaySelect(q.Term, pod) && !slices.ContainsFunc(q.conditions, func(holds func(T) bool) bool { return !holds(item) })
}

// keptTallies spare a pod the walk over its group.
type keptTallies[P, T comparable] struct {
	byQuery  map[string]*keptTally[P, T]
	byBucket Multimap[bucket, *keptTally[P, T]]
	items    int
}

type keptTally[P, T comparable] struct {
	Tally[P, T]
	query Query[T]
}

// Find answers a query. It takes no longer for a large answer, once that has been asked for before.
func (c *Catalog[P, T]) Find(q Query[T]) *Tally[P, T] {
	buckets, key := narrowest(q.Term, c.countLabelled), ""
	size := c.countIn(buckets)
	if size >= fewestWorthKeeping {
		key = SelectionOf(q.Term) + q.variant
		if kept := c.kept.byQuery[key]; kept != nil {
			return &kept.Tally
		}
	}
	found := &keptTally[P, T]{query: q}
	for _, b := range buckets {
		for e := range c.byLabel[b].All {
			if q.finds(e.item, e.pod) {
				found.Add(e.place, e.item)
			}
		}
	}
	if size >= fewestWorthKeeping {
		c.kept.add(key, found, buckets, size)
	}
	return &found.Tally
}

func (k *keptTallies[P, T]) add(key string, tally *keptTally[P, T], buckets []bucket, size int) {
	if k.byQuery == nil || len(k.byQuery) >= mostKept || k.items > mostItemsKept {
		*k = keptTallies[P, T]{byQuery: map[string]*keptTally[P, T]{}, byBucket: Multimap[bucket, *keptTally[P, T]]{}}
	}
	k.byQuery[key], k.items = tally, k.items+size
	for _, b := range buckets {
		k.byBucket.Add(b, tally)
	}
}
