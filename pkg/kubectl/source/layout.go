package source

import (
	"cmp"
	"path/filepath"
	"strings"
)

// redacted is what a support bundle has in place of a secret.
const redacted = "***HIDDEN***"

// place is what the path of a file says of it, in the folders that these tools write:
//
//	troubleshoot.sh     cluster-resources/nodes.json, cluster-resources/pods/NAMESPACE.json, cluster-resources/pods-errors.json
//	must-gather         core/nodes/NAME.yaml, namespaces/NAMESPACE/core/pods.yaml, namespaces/NAMESPACE/pods/NAME/NAME.yaml
//	cluster-info dump   nodes.json, NAMESPACE/pods.json
type place struct {
	// kind is what the file is named for, if anything.
	kind      kind
	namespace string
	// inBundle is true in a support bundle, where the path is all that says what the older releases' lists hold.
	inBundle bool
	// failed is the kind that a support bundle keeps its errors about in this file.
	failed kind
}

func placeOf(path string) (p place) {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	up := filepath.Dir(path)
	name, parent, grandparent := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), filepath.Base(up), filepath.Base(filepath.Dir(up))
	inBundle := func(name string) (kind, bool) {
		return findKind(func(k kind) bool { return cmp.Or(k.inBundle, k.resource) == name && filepath.Ext(path) == ".json" })
	}
	const bundle = "cluster-resources"
	switch subject, isErrors := strings.CutSuffix(name, "-errors"); {
	case parent == bundle && isErrors:
		p.failed, _ = inBundle(subject)
	case parent == bundle:
		p.kind, p.inBundle = inBundle(name)
	case grandparent == bundle:
		p.kind, p.inBundle = inBundle(parent)
		p.namespace = name
	default:
		p.kind, _ = findKind(func(k kind) bool {
			return k.resource == name || k.resource == parent && grandparent == cmp.Or(k.group, "core")
		})
		if p.namespace = parent; parent == "core" {
			p.namespace = grandparent
		}
	}
	return p
}

// implied is the header of the objects that state none.
func (p place) implied() header {
	if !p.inBundle {
		return header{}
	}
	return header{p.kind.groupVersion().String(), p.kind.name}
}
