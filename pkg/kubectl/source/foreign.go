package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// headLength is how much is read of a file in a folder to see whether it is worth reading on.
const headLength = 64 << 10

var (
	versionKey, bodyKey = regexp.MustCompile(`apiVersion["']?\s*:`), regexp.MustCompile(`(metadata|items)["']?\s*:`)
	// A reference to an object, as in an Event, also has a version and a kind, but its name comes next.
	beginnings = func() []*regexp.Regexp {
		var names []string
		for _, k := range kinds {
			names = append(names, k.name)
		}
		const is, then = `["']?\s*:\s*["']?`, `["',\s]+`
		version, kind := `apiVersion`+is+`((apps|policy|storage\.k8s\.io|scheduling\.k8s\.io)/)?v1`, fmt.Sprintf(`kind%s(%s)`, is, strings.Join(names, "|"))
		const body = `["',\s]*(metadata|spec|$)`
		// They are apart because a search is fast only for a pattern that starts with fixed text.
		return []*regexp.Regexp{regexp.MustCompile(version + then + kind + body), regexp.MustCompile(kind + `(List|` + then + version + body + `)`)}
	}()
)

// mayHoldObjects judges a file in a folder by its head, so that logs and metrics cost no time.
func (p place) mayHoldObjects(head []byte) bool {
	return p.kind.name != "" || len(head) < headLength || versionKey.Match(head) && bodyKey.Match(head) || beginsObject(head)
}

// isDamaged tells an unreadable file that was a dump of kinds that count from one that is something else.
func (p place) isDamaged(text []byte, err error) bool {
	// Other programs also have a nodes.json, so the name alone is not enough. A crash leaves a file full of zeros.
	return p.inBundle || beginsObject(text) ||
		p.kind.name != "" && (versionKey.Match(text) || errors.Is(err, io.ErrUnexpectedEOF) || bytes.IndexByte(text, 0) >= 0)
}

func beginsObject(text []byte) bool {
	return slices.ContainsFunc(beginnings, func(beginning *regexp.Regexp) bool { return beginning.Match(text) })
}

// hasOnlyOtherKinds spots a YAML file of one document whose kind does not count, without parsing it.
// Events and CustomResourceDefinitions are most of a must-gather.
func hasOnlyOtherKinds(text []byte) bool {
	_, rest, found := bytes.Cut(text, []byte("\nkind: "))
	line, rest, ended := bytes.Cut(rest, []byte("\n"))
	name, _ := header{kind: string(bytes.TrimSpace(line))}.listed()
	_, counts := kindOf(name)
	return found && ended && !counts && plainKind.MatchString(name.kind) &&
		!bytes.HasPrefix(text, []byte("kind")) && !bytes.Contains(rest, []byte("\nkind")) && !bytes.Contains(text, []byte("\n---")) && !beginsObject(text)
}

var plainKind = regexp.MustCompile(`^\w+$`)
