package source

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"io"
	"iter"
)

// documents outlines each document of a text: JSON values for as long as it has them, and YAML from there on.
func (c *converter) documents(text []byte) iter.Seq2[outline, error] {
	return func(yield func(outline, error) bool) {
		var notJSON error
		rest, values := text, newOutliner(text)
		for notJSON == nil && startsLikeJSON(rest) {
			start := values.InputOffset()
			document, err := values.value()
			if mayBeYAML(err, start) {
				notJSON = err
				break
			}
			// Unlike YAML, JSON that parses is not cut short, so its lists can do without a kind.
			if document.shape == listing && document.kind == "" {
				document.shape = sequence
			}
			if !yield(document, err) || err != nil {
				return
			}
			rest = text[values.InputOffset():]
		}
		for document, err := range c.yamlDocuments(rest) {
			if err != nil && !isOverLimit(err) {
				err = cmp.Or(notJSON, err)
			}
			if notJSON = nil; !yield(document, err) || err != nil {
				return
			}
		}
	}
}

func startsLikeJSON(text []byte) bool {
	text = bytes.TrimLeft(text, " \t\r\n")
	return len(text) > 0 && (text[0] == '{' || text[0] == '[')
}

// mayBeYAML tells YAML's flow style, which soon departs from JSON, from a damaged dump, which would take far more memory as YAML.
func mayBeYAML(err error, start int64) bool {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	return ok && !errors.Is(err, io.ErrUnexpectedEOF) && syntax.ByteOffset-start < splitAbove
}

func isOverLimit(err error) bool { return errors.Is(err, errTooDeep) || errors.Is(err, errAliases) }

// withoutLogs removes the containers' logs that kubectl cluster-info dump prints between its lists. It reuses the text's memory.
func withoutLogs(text []byte) ([]byte, error) {
	const start, end = "\n==== START logs for container ", "==== END logs for container "
	kept, rest, found := bytes.Cut(text, []byte(start))
	for found {
		container, log, _ := bytes.Cut(rest, []byte(" ===="))
		if _, rest, found = bytes.Cut(log, []byte(end+string(container)+" ====")); !found {
			return nil, errors.New("it ends within a container's log; is the file cut short?")
		}
		var lists []byte
		lists, rest, found = bytes.Cut(rest, []byte(start))
		kept = append(kept, lists...)
	}
	return kept, nil
}
