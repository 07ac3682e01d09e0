package source

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/compact"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

// MaxInput is the most that Files reads, in bytes. It is several times the dump of a cluster of 5,000 nodes.
const MaxInput = 2 << 30

var (
	errTooLarge = fmt.Errorf("the input is over the limit of %d GiB; read the live cluster instead", MaxInput>>30)
	// errForeign is about a file in a folder that holds no Kubernetes objects.
	errForeign = errors.New("not Kubernetes objects")
)

// Files reads files, folders with their subfolders, and "-" for stdin. Objects without a namespace get the given one.
func Files(paths []string, stdin io.Reader, namespace string) (*Dump, error) {
	dump, err := read(paths, stdin, decoder{namespace: namespace})
	if err == nil {
		dump.Objects = newest(dump.Objects)
	}
	return dump, err
}

// Manifests is like Files, but skips no JSON or YAML file, leaves unstated replicas nil, and returns an Unknown for an
// object that Files skips and may make pods.
func Manifests(paths []string, stdin io.Reader, namespace string) (*Dump, error) {
	return read(paths, stdin, decoder{namespace: namespace, manifests: true})
}

// DisplayName returns how messages refer to some paths.
func DisplayName(paths ...string) string {
	names := slices.Clone(paths)
	if i := slices.Index(names, "-"); i >= 0 {
		names[i] = "standard input"
	}
	return strings.Join(names, ", ")
}

type reader struct {
	decoder
	converter
	stdin io.Reader
	dump  *Dump
	// left is what remains of MaxInput.
	left int64
}

// file is one to read. Only an optional one may turn out to be foreign.
type file struct {
	place
	path     string
	optional bool
}

func read(paths []string, stdin io.Reader, d decoder) (*Dump, error) {
	d.compactor = &compact.Compactor{}
	r := &reader{decoder: d, stdin: stdin, dump: &Dump{coverage: newCoverage()}, left: MaxInput}
	for _, root := range paths {
		files, err := r.expand(root)
		if err != nil {
			return nil, err
		}
		for _, f := range files {
			if err := r.readFile(f); errors.Is(err, errForeign) {
				r.dump.Skipped++
			} else if err != nil {
				return nil, fmt.Errorf("%s: %w", DisplayName(f.path), err)
			}
		}
	}
	return r.dump, nil
}

func (r *reader) expand(root string) (files []file, err error) {
	if root == "-" {
		return []file{{path: root}}, nil
	}
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return []file{{place: placeOf(root), path: root}}, err
	}
	paths, others, err := walk(root)
	r.dump.folder = root
	r.dump.Skipped += others
	for _, path := range paths {
		files = append(files, file{placeOf(path), path, !r.manifests})
	}
	return files, err
}

func (r *reader) readFile(f file) error {
	text, err := r.load(f)
	if err != nil {
		return err
	}
	size, content := int64(len(text)), bytes.TrimSpace(text)
	switch {
	case !f.optional:
	case f.failed.name != "":
		r.dump.noteErrors(f.failed, content)
		return errForeign
	case len(content) == 0 && (f.kind.name == "" || f.inBundle && !f.kind.namespaced): // as for a kind that the bundle may not list
		return errForeign
	case len(content) == 0:
		return fmt.Errorf("it is empty, but should list %s; dump it again, or remove it", f.kind.resource)
	case hasOnlyOtherKinds(text):
		return nil
	}
	if text, err = withoutLogs(text); err == nil {
		err = r.readText(f, text)
	}
	if err == nil {
		r.left -= size
	}
	return err
}

func (r *reader) load(f file) ([]byte, error) {
	source, size := r.stdin, int64(0)
	if f.path != "-" {
		opened, err := os.Open(f.path)
		if errors.Is(err, fs.ErrNotExist) && f.optional && f.kind.name == "" { // a link to nowhere
			return nil, errForeign
		}
		if err != nil {
			return nil, err
		}
		defer func() { _ = opened.Close() }()
		info, err := opened.Stat()
		if err != nil {
			return nil, err
		}
		source, size = opened, info.Size()
	}
	limited := &io.LimitedReader{R: source, N: r.left + 1}
	stream := bufio.NewReaderSize(transform.NewReader(limited, unicode.BOMOverride(transform.Nop)), headLength)
	if head, _ := stream.Peek(headLength); f.optional && !f.mayHoldObjects(head) { // an error comes again below
		return nil, errForeign
	}
	if size > r.left {
		return nil, errTooLarge
	}
	text := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err := text.ReadFrom(stream)
	if limited.N == 0 {
		err = errTooLarge
	}
	return text.Bytes(), err
}

func (r *reader) readText(f file, text []byte) error {
	before, number, isObjects := len(r.dump.Objects), 0, false
	for document, err := range r.documents(text) {
		number++
		var found []outline
		if err == nil {
			found, err = flatten(nil, document, f.implied())
		}
		if err != nil && f.optional && len(r.dump.Objects) == before && !f.isDamaged(text, err) {
			return errForeign
		}
		var objects []sandbox.Object
		if err == nil {
			objects, err = r.decodeAll(found)
		}
		if err != nil {
			return fmt.Errorf("document %d: %w", number, err)
		}
		isObjects = isObjects || f.inBundle || document.kind != "" || found != nil
		if r.manifests {
			r.dump.UnknownFields = append(r.dump.UnknownFields, unknownFields(found)...)
		}
		r.dump.note(f, document, objects)
		r.dump.Objects = append(r.dump.Objects, objects...)
	}
	if f.optional && !isObjects {
		return errForeign
	}
	return nil
}
