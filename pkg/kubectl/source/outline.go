package source

import (
	"bytes"
	"encoding/json/jsontext"
	"fmt"
)

// MaxDepth is how deep arrays and objects may nest. The deepest CustomResourceDefinitions take some dozens of levels.
const MaxDepth = 500

var errTooDeep = fmt.Errorf("the nesting is deeper than the limit of %d levels; is this a Kubernetes dump?", MaxDepth)

type header struct{ apiVersion, kind string }

type shape uint8

const (
	scalar shape = iota
	// sequence is an array, or null.
	sequence
	mapping
	// listing is a mapping whose "items" is a sequence, and oddListing one whose "items" is not.
	listing
	oddListing
)

// outline is what one pass over a JSON value learns: enough to find the objects in it, and to decode only those that count.
type outline struct {
	header
	shape       shape
	hasMetadata bool
	// text is a mapping's.
	text []byte
	// items are a sequence's or a listing's, with sequences among them spliced in.
	items []outline
}

// isBare is true of what no list's kind could make an object.
func (o *outline) isBare() bool { return o.kind == "" && !o.hasMetadata && o.shape != listing }

type outliner struct {
	*jsontext.Decoder
	text []byte
}

func newOutliner(text []byte) outliner {
	return outliner{jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)), text}
}

func (r outliner) value() (o outline, err error) {
	switch r.PeekKind() {
	case '[', 'n':
		o.shape = sequence
		err = r.sequence(&o.items)
	case '{':
		o.shape = mapping
		err = r.mapping(&o)
	default:
		err = r.skip()
	}
	return o, err
}

func (r outliner) sequence(items *[]outline) error {
	token, err := r.token()
	if err != nil || token.Kind() == 'n' {
		return err
	}
	for err == nil && r.PeekKind() != ']' {
		switch next := r.PeekKind(); {
		case len(*items) > 0 && (*items)[len(*items)-1].isBare():
			// The list is either refused at that item or of no interest, so the rest need take no memory.
			err = r.skip()
		case next == '[' || next == 'n':
			err = r.sequence(items)
		default:
			var item outline
			item, err = r.value()
			*items = append(*items, item)
		}
	}
	if err == nil {
		_, err = r.token()
	}
	return err
}

func (r outliner) mapping(o *outline) error {
	_, err := r.token()
	start := r.InputOffset() - 1
	for err == nil {
		var name jsontext.Token
		if name, err = r.token(); err != nil {
			break
		}
		if name.Kind() == '}' {
			o.text = r.text[start:r.InputOffset()]
			break
		}
		err = r.member(o, name.String())
	}
	return err
}

func (r outliner) member(o *outline, name string) error {
	switch next := r.PeekKind(); {
	case name == "apiVersion" && next == '"':
		return r.string(&o.apiVersion)
	case name == "kind" && next == '"':
		return r.string(&o.kind)
	case name == "items" && (next == '[' || next == 'n'):
		o.shape = listing
		return r.sequence(&o.items)
	case name == "items":
		o.shape = oddListing
	case name == "metadata":
		o.hasMetadata = true
	}
	return r.skip()
}

func (r outliner) string(into *string) error {
	token, err := r.token()
	if err == nil {
		*into = token.String()
	}
	return err
}

// skip is SkipValue, but within MaxDepth.
func (r outliner) skip() error {
	for depth := r.StackDepth(); ; {
		if _, err := r.token(); err != nil || r.StackDepth() <= depth {
			return err
		}
	}
}

func (r outliner) token() (jsontext.Token, error) {
	token, err := r.ReadToken()
	if r.StackDepth() > MaxDepth {
		err = errTooDeep
	}
	return token, err
}
