package catalog

import "slices"

// Table is a map that can be walked as fast as a slice. The zero Table is empty, and its order is arbitrary.
type Table[K comparable, V any] struct {
	Keys   []K
	Values []V

	// rows is nil while a search of Keys is as fast.
	rows map[K]int
}

const mostRowsSearched = 8

func (t *Table[K, V]) row(key K) int {
	if t.rows == nil {
		return slices.Index(t.Keys, key)
	}
	if row, ok := t.rows[key]; ok {
		return row
	}
	return -1
}

// Get returns the zero value for a key that is not there.
func (t *Table[K, V]) Get(key K) (value V) {
	if row := t.row(key); row >= 0 {
		return t.Values[row]
	}
	return value
}

// Edit adds the key if need be. The pointer is good until the next change.
func (t *Table[K, V]) Edit(key K) *V {
	row := t.row(key)
	if row >= 0 {
		return &t.Values[row]
	}
	var zero V
	row, t.Keys, t.Values = len(t.Keys), append(t.Keys, key), append(t.Values, zero)
	if t.rows != nil {
		t.rows[key] = row
	} else if row == mostRowsSearched {
		t.rows = map[K]int{}
		for row, key := range t.Keys {
			t.rows[key] = row
		}
	}
	return &t.Values[row]
}

// Delete moves the last row into the key's place.
func (t *Table[K, V]) Delete(key K) {
	row, last := t.row(key), len(t.Keys)-1
	if row < 0 {
		return
	}
	if t.Keys[row], t.Values[row] = t.Keys[last], t.Values[last]; t.rows != nil {
		t.rows[t.Keys[row]] = row
		delete(t.rows, key)
	}
	t.Keys, t.Values = slices.Delete(t.Keys, last, last+1), slices.Delete(t.Values, last, last+1)
}
