package source

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl/report"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

// Dump is a cluster as files have it.
type Dump struct {
	Objects []sandbox.Object
	// Skipped counts the files in folders that are not Kubernetes objects.
	Skipped int
	// UnknownFields are those that manifests have and their kinds do not. A dump may come from a newer release.
	UnknownFields []string

	coverage
	// folder is the last one that was read, if any.
	folder string
}

// newest keeps one of each object: a must-gather has each pod twice, from different moments. Between equals, the later wins.
func newest(objects []sandbox.Object) []sandbox.Object {
	type identity struct {
		reflect.Type
		cache.ObjectName
	}
	kept, positions := objects[:0], make(map[identity]int, len(objects))
	for _, object := range objects {
		id := identity{reflect.TypeOf(object), cache.MetaObjectToName(object)}
		if i, seen := positions[id]; !seen {
			positions[id], kept = len(kept), append(kept, object)
		} else if order, err := resourceversion.CompareResourceVersion(object.GetResourceVersion(), kept[i].GetResourceVersion()); err != nil || order >= 0 {
			kept[i] = object
		}
	}
	return kept
}

// remedy gives the command that gets all that the dump lacks. Of the named kind it may have some objects, but too few.
func (d *Dump) remedy(name string) string {
	if d.folder == "" {
		return "make it with: " + getCommand(func(kind) bool { return true })
	}
	partial := d.isPartial()
	command := getCommand(func(k kind) bool {
		return k.name == name || !d.has(k.name) || partial && (k.namespaced || k.name == "Namespace")
	})
	// The name is new each time, or a second command would overwrite what the first one got.
	path := filepath.Join(d.folder, "more.json")
	for exists(path) {
		path = strings.TrimSuffix(path, ".json") + "-more.json"
	}
	return "add what it lacks with: " + command + " >" + report.Quote(path)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
