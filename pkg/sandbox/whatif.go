package sandbox

import (
	"context"
	"errors"
	"slices"
)

// change is one Put or Remove of an object. before is nil if the object was not there.
type change struct{ object, before Object }

// WhatIf runs a function, and then undoes its changes unless it keeps them. Calls can be nested.
func (s *Sandbox) WhatIf(ctx context.Context, play func() (keep bool, err error)) error {
	var changes []change
	outer := s.journal
	s.journal = &changes
	defer func() { s.journal = outer }()

	keep, err := play()
	if keep && err == nil {
		if outer != nil {
			*outer = append(*outer, changes...)
		}
		return nil
	}
	s.journal = nil
	for _, c := range slices.Backward(changes) {
		if c.before == nil {
			err = errors.Join(err, s.Remove(c.object))
		} else {
			err = errors.Join(err, s.Put(ctx, c.before))
		}
	}
	return err
}
