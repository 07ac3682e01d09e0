package source

import (
	"cmp"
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
	strictjson "sigs.k8s.io/json"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/compact"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

type decoder struct {
	namespace string
	// manifests are to be applied, so their unknown kinds are worth a mention and their replicas may be unstated.
	manifests bool
	compactor *compact.Compactor
}

// Unknown is an object in a manifest whose kind is not read and may make pods, such as a Job or an operator's.
type Unknown = metav1.PartialObjectMetadata

var (
	errNotObject = errors.New("this is not a Kubernetes object; dump with -o yaml or -o json")
	errNoKind    = errors.New("an object has no kind; is the file cut short?")
)

func (h header) groupVersionKind() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(h.apiVersion, h.kind)
}

// listed returns what the items of a typed list, such as a PodList, leave out.
func (h header) listed() (items header, isList bool) {
	h.kind, isList = strings.CutSuffix(h.kind, "List")
	return h, isList
}

// flatten appends the objects in a value, each with its kind. Those that state none have the inherited one.
func flatten(objects []outline, o outline, inherited header) (_ []outline, err error) {
	if o.shape != sequence {
		o.header = header{cmp.Or(o.apiVersion, inherited.apiVersion), cmp.Or(o.kind, inherited.kind)}
		// A custom resource may have an "items" of its own.
		isList, custom := false, strings.Contains(o.apiVersion, ".")
		switch inherited, isList = o.listed(); {
		case o.shape == scalar:
			return nil, errNotObject
		case o.kind == "":
			return nil, errNoKind
		case !isList && o.shape == listing && !o.hasMetadata && !custom:
			return nil, fmt.Errorf("a list has kind %q; is it misspelt, or the file cut short?", o.kind)
		case !isList:
			return append(objects, o), nil
		case o.shape == oddListing && !custom:
			return nil, fmt.Errorf("the items of a %s must be an array", o.kind)
		}
	}
	for i, item := range o.items {
		if objects, err = flatten(objects, item, inherited); err != nil {
			return nil, fmt.Errorf("item %d: %w", i+1, err)
		}
	}
	return objects, nil
}

func (d decoder) decodeAll(found []outline) ([]sandbox.Object, error) {
	objects := make([]sandbox.Object, len(found))
	err := inParallel(len(found), func(i int) (err error) {
		objects[i], err = d.decode(found[i])
		return err
	})
	return slices.DeleteFunc(objects, func(object sandbox.Object) bool { return object == nil }), err
}

// decode returns nil for a kind that does not count.
func (d decoder) decode(o outline) (sandbox.Object, error) {
	given := o.groupVersionKind()
	k, known := kindOf(o.header)
	if !known && d.manifests && given.Group != "" && !strings.HasSuffix(given.Group, ".k8s.io") {
		return &Unknown{Kind: o.kind}, nil
	}
	if !known {
		return nil, nil
	}
	if given.Kind != k.name {
		return nil, fmt.Errorf("kind %q must be spelt %s", given.Kind, k.name)
	}
	if given.GroupVersion() != k.groupVersion() {
		return nil, fmt.Errorf("%s has apiVersion %q, which Kubernetes does not serve; use %s", o.kind, o.apiVersion, k.groupVersion())
	}
	generic, err := scheme.Scheme.New(given)
	if err == nil {
		err = apijson.Unmarshal(o.text, generic)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.kind, err)
	}
	d.setDefaults(generic)
	object := slim(generic, d.compactor)
	if object.GetName() == "" {
		return nil, fmt.Errorf("a %s has no name", o.kind)
	}
	// Several objects would pass for one.
	if strings.Contains(object.GetName()+object.GetNamespace(), redacted) {
		return nil, fmt.Errorf("the name of a %s is redacted; collect the bundle without the redactor that hides it", o.kind)
	}
	namespace := ""
	if k.namespaced {
		namespace = cmp.Or(object.GetNamespace(), d.namespace)
	}
	object.SetNamespace(namespace)
	return object, nil
}

// unknownFields is for objects that have been decoded.
func unknownFields(found []outline) (fields []string) {
	for _, o := range found {
		if _, known := kindOf(o.header); known {
			object, _ := scheme.Scheme.New(o.groupVersionKind())
			unknown, _ := strictjson.UnmarshalStrict(o.text, object, strictjson.DisallowUnknownFields)
			for _, err := range unknown {
				fields = append(fields, fmt.Sprintf("%s in %s %s", err, o.kind, object.(sandbox.Object).GetName()))
			}
		}
	}
	return fields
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

// inParallel calls do for each of n items, on all processors.
func inParallel(n int, do func(i int) error) error {
	var group errgroup.Group
	workers := min(runtime.GOMAXPROCS(0), n)
	for worker := range workers {
		group.Go(func() (err error) {
			for i := worker; i < n && err == nil; i += workers {
				if err = do(i); err != nil && n > 1 {
					err = fmt.Errorf("item %d: %w", i+1, err)
				}
			}
			return err
		})
	}
	return group.Wait()
}
