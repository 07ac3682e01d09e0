package source

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apijson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	_ "k8s.io/kubernetes/pkg/apis/apps/install"    // the API server's defaults, for files written by hand
	_ "k8s.io/kubernetes/pkg/apis/core/install"    // likewise
	_ "k8s.io/kubernetes/pkg/apis/storage/install" // likewise
	"sigs.k8s.io/yaml"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

type decoder struct {
	namespace string
	// manifests are to be applied, so their unknown kinds are worth a mention and their replicas may be unstated.
	manifests bool
}

// Unknown is an object in a manifest whose kind is not read and may make pods, such as a Job or an operator's.
type Unknown = metav1.PartialObjectMetadata

type header struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Items      []json.RawMessage `json:"items"`
}

// itemHeader returns what the items of a typed list, such as a PodList, leave out.
func (h header) itemHeader() header {
	return header{APIVersion: h.APIVersion, Kind: strings.TrimSuffix(h.Kind, "List")}
}

func (d decoder) decodeJSON(raw []byte, h header) ([]sandbox.Object, error) {
	switch raw = bytes.TrimSpace(raw); {
	case string(raw) == "null":
		return nil, nil
	case bytes.HasPrefix(raw, []byte("[")):
		h.Kind = "List"
		if err := json.Unmarshal(raw, &h.Items); err != nil {
			return nil, err
		}
	case !bytes.HasPrefix(raw, []byte("{")):
		return nil, errors.New("this is not a Kubernetes object; dump with -o yaml or -o json")
	default:
		// A custom resource may have an "items" of its own.
		if err := json.Unmarshal(raw, &h); err != nil && !strings.Contains(h.APIVersion, ".") {
			return nil, err
		}
	}
	if h.Kind == "" {
		return nil, errors.New("an object has no kind; is the file cut short?")
	}
	if strings.HasSuffix(h.Kind, "List") {
		return each(h.Items, func(item json.RawMessage) ([]sandbox.Object, error) { return d.decodeJSON(item, h.itemHeader()) })
	}
	return d.decodeObject(raw, h)
}

func (d decoder) decodeObject(raw []byte, h header) ([]sandbox.Object, error) {
	given := schema.FromAPIVersionAndKind(h.APIVersion, h.Kind)
	// A custom resource may have a built-in kind's name, but its group has a dot.
	i := slices.IndexFunc(kinds, func(k kind) bool {
		return strings.EqualFold(k.name, strings.TrimSpace(given.Kind)) && (k.group == given.Group || !strings.Contains(given.Group, "."))
	})
	if i < 0 && d.manifests && given.Group != "" && !strings.HasSuffix(given.Group, ".k8s.io") {
		return []sandbox.Object{&Unknown{Kind: h.Kind}}, nil
	}
	if i < 0 {
		return nil, nil
	}
	k := kinds[i]
	if given.Kind != k.name {
		return nil, fmt.Errorf("kind %q must be spelt %s", given.Kind, k.name)
	}
	if given.GroupVersion() != k.groupVersion() {
		return nil, fmt.Errorf("%s has apiVersion %q, which Kubernetes does not serve; use %s", h.Kind, h.APIVersion, k.groupVersion())
	}
	generic, err := scheme.Scheme.New(given)
	if err == nil {
		err = apijson.Unmarshal(raw, generic)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", h.Kind, err)
	}
	d.setDefaults(generic)
	object := slim(generic)
	if object.GetName() == "" {
		return nil, fmt.Errorf("a %s has no name", h.Kind)
	}
	namespace := ""
	if k.namespaced {
		namespace = cmp.Or(object.GetNamespace(), d.namespace)
	}
	object.SetNamespace(namespace)
	return []sandbox.Object{object}, nil
}

func (d decoder) setDefaults(object apiruntime.Object) {
	replicas := new(*int32)
	switch o := object.(type) {
	case *appsv1.StatefulSet:
		replicas = &o.Spec.Replicas
	case *appsv1.Deployment:
		replicas = &o.Spec.Replicas
	}
	stated := *replicas
	if legacyscheme.Scheme.Default(object); d.manifests {
		*replicas = stated
	}
}

// splitAbove is the size from which a YAML List is read item by item. Parsed whole, it takes dozens of times its size in memory.
const splitAbove = 1 << 20

func (d decoder) decodeYAML(document []byte) ([]sandbox.Object, error) {
	var h header
	if rest, items := splitList(document); len(document) > splitAbove && items != nil && yaml.Unmarshal(rest, &h) == nil && strings.HasSuffix(h.Kind, "List") {
		return each(items, func(item []byte) ([]sandbox.Object, error) {
			raw, err := yaml.YAMLToJSONStrict(item)
			if err != nil {
				return nil, err
			}
			return d.decodeJSON(raw[1:len(raw)-1], h.itemHeader())
		})
	}
	// Strict, because two dumps joined without "---" would otherwise lose the first one's items.
	raw, err := yaml.YAMLToJSONStrict(document)
	if err != nil {
		return nil, err
	}
	return d.decodeJSON(raw, header{})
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

func each[T ~[]byte](items []T, decode func(T) ([]sandbox.Object, error)) ([]sandbox.Object, error) {
	decoded := make([][]sandbox.Object, len(items))
	var group errgroup.Group
	workers := runtime.GOMAXPROCS(0)
	for worker := range workers {
		group.Go(func() (err error) {
			for i := worker; i < len(items); i += workers {
				if decoded[i], err = decode(items[i]); err != nil {
					return fmt.Errorf("item %d: %w", i+1, err)
				}
				items[i] = nil
			}
			return nil
		})
	}
	err := group.Wait()
	return slices.Concat(decoded...), err
}
