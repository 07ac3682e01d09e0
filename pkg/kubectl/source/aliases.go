package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"

	"go.yaml.in/yaml/v3"
)

// MaxAliased is the most that YAML aliases may add to the whole input, in bytes.
const MaxAliased = 32 << 20

// valueSize is what a value counts beyond its text, as many small ones cost more than a long one.
const valueSize = 32

// The second limit is the YAML library's.
var errAliases = fmt.Errorf("YAML aliases multiply beyond the limit: they may add %d MiB to the input, and make a document at most 100 times as large; write the values out", MaxAliased>>20)

var anchorMark, aliasMark = regexp.MustCompile(`&[^&\s]`), regexp.MustCompile(`\*\S`)

// needsVetting spares what kubectl writes a second parse.
func needsVetting(document []byte) bool {
	return anchorMark.Match(document) && aliasMark.Match(document) || startsLikeJSON(bytes.TrimPrefix(document, []byte("---")))
}

// vet checks a document without expanding its aliases.
func (c *converter) vet(document []byte) error {
	var root yaml.Node
	stream := yaml.NewDecoder(bytes.NewReader(document))
	if err := stream.Decode(&root); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	// The conversion would drop it without a word.
	if err := stream.Decode(&yaml.Node{}); !errors.Is(err, io.EOF) {
		return errors.New(`more follows the document's end; put "---" between documents`)
	}
	e := expansion{sizes: map[*yaml.Node]int64{}, allowed: MaxAliased - c.aliased.Load()}
	if _, err := e.measure(&root); err != nil {
		return err
	}
	if c.aliased.Add(e.added) > MaxAliased {
		return errAliases
	}
	return nil
}

type expansion struct {
	// sizes are those of the anchored values, expanded.
	sizes          map[*yaml.Node]int64
	added, allowed int64
}

// measure returns a value's size with its aliases expanded, and refuses keys that are given twice.
func (e *expansion) measure(node *yaml.Node) (int64, error) {
	if node.Kind == yaml.AliasNode {
		size, ended := e.sizes[node.Alias]
		if e.added += size; !ended || e.added > e.allowed {
			return 0, errAliases
		}
		return size, nil
	}
	size, keys := int64(valueSize+len(node.Value)), map[string]bool{}
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && child.Kind == yaml.ScalarNode && child.Value != "<<" {
			if keys[child.Value] {
				return 0, fmt.Errorf("line %d: key %q already set in map", child.Line, child.Value)
			}
			keys[child.Value] = true
		}
		childSize, err := e.measure(child)
		if err != nil {
			return 0, err
		}
		size += childSize
	}
	if node.Anchor != "" {
		e.sizes[node] = size
	}
	return size, nil
}
