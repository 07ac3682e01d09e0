package kubectl

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

const ns f.Namespace = "shop"

// shop has a database with two of its three disks in zone-a, a dormant fourth, and a web tier on every node.
func shop(options ...f.PodOption) []runtime.Object {
	db, web := ns.StatefulSet("db", 3, f.Zonal, options...), ns.Deployment("web", 3, f.Apart("web", f.Host))
	objects := slices.Concat(f.Classes(), f.Nodes("a1 b1"), f.Nodes("c1", f.NodeLabel(names.ZonePodCapacityLabel, "20")), ns.Disks("db", "aabb"), []runtime.Object{db, web})
	for i, node := range []string{"a1", "a1", "b1"} {
		objects = append(objects, sandbox.BoundTo(f.Replica(db, i), node))
	}
	for _, node := range []string{"a1", "b1", "c1"} {
		objects = append(objects, sandbox.BoundTo(ns.Pod("web-1-"+node, f.Apart("web", f.Host),
			f.With(f.Label(f.App, "web"), f.Label("pod-template-hash", "1"), f.ControlledBy("apps/v1", "ReplicaSet", "web-1"))), node))
	}
	return objects
}

func dump(t *testing.T, objects ...runtime.Object) string {
	var text bytes.Buffer
	require.NoError(t, f.WriteList(&text, objects))
	file := filepath.Join(t.TempDir(), "dump.json")
	require.NoError(t, os.WriteFile(file, text.Bytes(), 0o600))
	return file
}

// expect runs a command line on the objects, and checks its exit code and that its output matches each pattern.
func expect(t *testing.T, objects []runtime.Object, line string, code int, patterns ...string) string {
	t.Helper()
	streams, _, stdout, stderr := genericiooptions.NewTestIOStreams()
	got := Run(t.Context(), slices.Concat([]string{"kubectl-zonal"}, strings.Fields(line), []string{"-f", dump(t, objects...)}), streams)
	output := stdout.String() + stderr.String()
	require.Equal(t, code, got, output)
	if code == ExitError {
		require.Equal(t, 1, strings.Count(output, "\n"), output)
	}
	for _, pattern := range patterns {
		require.Regexp(t, pattern, output)
	}
	require.NotContains(t, output, "\x1b")
	return output
}

func TestErrorsAreOneClearLine(t *testing.T) {
	without := func(unwanted func(runtime.Object) bool) []runtime.Object { return slices.DeleteFunc(shop(), unwanted) }
	expect(t, without(func(o runtime.Object) bool { _, is := o.(*v1.Node); return is }), "status", ExitError, `dump.json: .*no Nodes`)
	expect(t, without(func(o runtime.Object) bool { _, is := o.(*v1.PersistentVolume); return is }), "status", ExitError, "no PersistentVolume shop-data-db-0")
	expect(t, without(func(o runtime.Object) bool { _, is := o.(*v1.PersistentVolumeClaim); return is }), "explain db-1", ExitError, "no PersistentVolumeClaim data-db-1")
	for line, cause := range map[string]string{
		"explain nobody":                  `"nobody" is not found`,
		"status -o wide":                  "json or yaml",
		"simulate":                        "lose-zone",
		"simulate --lose-zone zone-x":     "zone-a, zone-b and zone-c",
		"simulate --drain x1":             `"x1" not found`,
		"simulate --scale db=5":           "sts/NAME=REPLICAS",
		"simulate --scale sts/none=5":     "no StatefulSet none",
		"simulate --scale sts/db=9999999": "limit",
		"simulate --apply absent.yaml":    "absent.yaml",
	} {
		expect(t, shop(), line, ExitError, cause)
	}
}

func TestADumpWithoutNamespacesIsRefusedWhereTheyMatter(t *testing.T) {
	pod := ns.Pod("new", f.Repels(v1.PodAffinityTerm{TopologyKey: f.Host, LabelSelector: f.Selects("web"), NamespaceSelector: f.Selects("team")}))
	expect(t, append(shop(), pod), "explain", ExitError, "no Namespaces")
}
