package compact

import (
	"encoding/binary"
	"slices"
	"sync"
)

// poolBytes bounds a pool's keys. Siblings are listed and created together, so a pool that starts afresh loses little.
const poolBytes = 256 << 10

// encoder is an API type's Marshal. It is deterministic, so equal bytes mean equal values.
type encoder func() ([]byte, error)

// pool holds the values that were seen lately, by their encoding.
type pool[V any] struct {
	mu     sync.Mutex
	values map[string]V
	bytes  int
}

// share returns an equal value that was seen before, else this one. The encoding must cover all of the value.
func (p *pool[V]) share(value V, encode encoder) V {
	key, err := encode()
	if err != nil {
		return value
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if known, ok := p.values[string(key)]; ok {
		return known
	}
	if p.bytes += len(key); p.values == nil || p.bytes > poolBytes {
		p.values, p.bytes = map[string]V{}, len(key)
	}
	p.values[string(key)] = value
	return value
}

// message is a pointer to an API type.
type message[T any] interface {
	*T
	Marshal() ([]byte, error)
}

type pointers[T any, M message[T]] struct{ pool[M] }

func (p *pointers[T, M]) share(value *M) {
	if *value != nil {
		*value = p.pool.share(*value, (*value).Marshal)
	}
}

type lists[T any, M message[T]] struct{ pool[[]T] }

// share leaves no spare capacity, in which one holder's append would overwrite another's.
func (l *lists[T, M]) share(list *[]T) {
	if len(*list) == 0 {
		return
	}
	*list = l.pool.share(slices.Clip(*list), func() (key []byte, _ error) {
		for i := range *list {
			item, err := M(&(*list)[i]).Marshal()
			if err != nil {
				return nil, err
			}
			key = append(binary.AppendUvarint(key, uint64(len(item))), item...)
		}
		return key, nil
	})
}
