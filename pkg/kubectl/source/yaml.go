package source

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"sync/atomic"

	apiyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

// splitAbove is the size from which a YAML List is read item by item. Parsed whole, it takes dozens of times its size in memory.
const splitAbove = 1 << 20

// converter turns YAML into JSON as kubectl does.
type converter struct {
	// aliased is the size that aliases have added to the input.
	aliased atomic.Int64
}

func (c *converter) yamlDocuments(text []byte) iter.Seq2[outline, error] {
	return func(yield func(outline, error) bool) {
		stream := apiyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
		for {
			document, err := stream.Read()
			if errors.Is(err, io.EOF) {
				return
			}
			var o outline
			if err == nil {
				o, err = c.outline(document)
			}
			if !yield(o, err) {
				return
			}
		}
	}
}

func (c *converter) outline(document []byte) (outline, error) {
	if len(document) <= splitAbove {
		return c.outlineWhole(document)
	}
	rest, items := splitList(document)
	if items == nil {
		return c.outlineWhole(document)
	}
	list, err := c.outlineWhole(rest)
	if err == nil {
		list.items = make([]outline, len(items))
		err = inParallel(len(items), func(i int) error {
			sequenceOfOne, err := c.outlineWhole(items[i])
			if list.items[i] = sequenceOfOne; len(sequenceOfOne.items) == 1 {
				list.items[i] = sequenceOfOne.items[0]
			}
			return err
		})
	}
	if err != nil && strings.Contains(err.Error(), "unknown anchor") { // it may be in another item
		return c.outlineWhole(document)
	}
	return list, err
}

func (c *converter) outlineWhole(document []byte) (outline, error) {
	// Strict, because two dumps joined without "---" would otherwise lose the first one's items.
	convert := yaml.YAMLToJSONStrict
	if needsVetting(document) {
		if err := c.vet(document); err != nil {
			return outline{}, reworded(err)
		}
		convert = yaml.YAMLToJSON // the strict one takes a key that overrides a merged one for a duplicate
	}
	text, err := convert(document)
	if err != nil {
		return outline{}, reworded(err)
	}
	return newOutliner(text).value()
}

// reworded gives the YAML libraries' own refusals, which have no types, in terms of our limits. Their other errors may
// quote any amount of the input.
func reworded(err error) error {
	const longest = 300
	switch text := err.Error(); {
	case strings.Contains(text, "exceeded max depth"):
		return errTooDeep
	case strings.Contains(text, "excessive aliasing"):
		return errAliases
	case len(text) > longest:
		return fmt.Errorf("%.*s [and more]", longest, text)
	}
	return err
}

// splitList cuts a List as kubectl writes it into sequences of one item each, and the rest.
func splitList(document []byte) (rest []byte, items [][]byte) {
	inItems, start, offset := false, -1, 0
	for line := range bytes.Lines(document) {
		continues := bytes.ContainsAny(line[:1], " #\r\n")
		if start >= 0 && !continues {
			items, start = append(items, document[start:offset]), -1
		}
		switch {
		case inItems && bytes.HasPrefix(line, []byte("- ")):
			start = offset
		case start < 0:
			if !continues {
				if inItems = string(bytes.TrimSpace(line)) == "items:"; inItems && items != nil {
					return nil, nil
				}
			}
			rest = append(rest, line...)
		}
		offset += len(line)
	}
	if start >= 0 {
		items = append(items, document[start:])
	}
	return rest, items
}
