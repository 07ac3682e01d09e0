package sandbox

import "k8s.io/client-go/tools/cache"

// Lookup finds the objects of one informer by a key. It indexes them at its first use.
type Lookup[T Object] struct {
	Name string
	Key  func(T) string
}

func (l Lookup[T]) indexer(informer cache.SharedIndexInformer) cache.Indexer {
	indexer := informer.GetIndexer()
	if indexer.GetIndexers()[l.Name] == nil {
		key := func(object any) ([]string, error) { return []string{l.Key(object.(T))}, nil }
		_ = indexer.AddIndexers(cache.Indexers{l.Name: key}) // it fails only for a name that is taken
	}
	return indexer
}

// Keys returns those that some object has, in no order.
func (l Lookup[T]) Keys(informer cache.SharedIndexInformer) []string {
	return l.indexer(informer).ListIndexFuncValues(l.Name)
}

// Find returns the objects that have a key, in no order.
func (l Lookup[T]) Find(informer cache.SharedIndexInformer, key string) []T {
	objects, _ := l.indexer(informer).ByIndex(l.Name, key) // the index exists
	found := make([]T, len(objects))
	for i, object := range objects {
		found[i] = object.(T)
	}
	return found
}
