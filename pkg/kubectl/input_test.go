package kubectl

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/cli-runtime/pkg/genericiooptions"
)

const (
	nodeList = `{"kind": "NodeList", "apiVersion": "v1", "items": [{"metadata": {"name": "a1"}}, {"metadata": {"name": "b1"}}]}`
	noPods   = `{"kind": "PodList", "apiVersion": "v1", "items": []}`
)

func podList(namespace, spec string) string {
	return `{"kind": "PodList", "apiVersion": "v1", "items": [{"metadata": {"name": "p", "namespace": "` + namespace + `"}, "spec": {` + spec + `}}]}`
}

// collected is a folder to run command lines on.
type collected struct {
	*testing.T
	dir string
}

// clusterInfo has what kubectl cluster-info dump writes by default.
func clusterInfo(t *testing.T) collected {
	c := collected{t, filepath.Join(t.TempDir(), "my dump")}
	c.write("nodes.json", nodeList)
	c.write("default/pods.json", noPods)
	c.write("kube-system/pods.json", podList("kube-system", `"nodeName": "a1"`))
	c.write("kube-system/p/logs.txt", "started")
	return c
}

func (c collected) write(name, text string) {
	path := filepath.Join(c.dir, name)
	require.NoError(c, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(c, os.WriteFile(path, []byte(text), 0o600))
}

// run checks the exit code and the whole of stderr, and returns stdout.
func (c collected) run(line string, code int, pattern string) string {
	c.Helper()
	streams, _, stdout, stderr := genericiooptions.NewTestIOStreams()
	got := Run(c.Context(), slices.Concat([]string{"kubectl-zonal"}, strings.Fields(line), []string{"-f", c.dir}), streams)
	require.Equal(c, code, got, stdout.String()+stderr.String())
	require.Regexp(c, "^"+pattern+"\n$", stderr.String())
	return stdout.String()
}

const skippedOne = "skipped 1 file that is not Kubernetes objects"

func TestSomeNamespacesGiveNoAllClearForOthers(t *testing.T) {
	c := clusterInfo(t)
	const partial = "the input has only the pods in default and kube-system.*kubectl get po,pvc,.* -A -o json >'.*my dump/more.json'"
	for _, line := range []string{"status -n shop", "explain -n shop", "simulate --drain b1 -n default"} {
		c.run(line, ExitError, skippedOne+"\nerror: this is no all-clear: "+partial)
	}
	require.True(t, json.Valid([]byte(c.run("status -o json", ExitFine, skippedOne+"\nwarning: "+partial))))
	c.write("default/pods.json", podList("default", ""))
	require.Contains(t, c.run("explain", ExitFindings, skippedOne+"\nwarning: "+partial), "Pod")

	c.write("default/pods.json", noPods)
	c.write("more.json", `{"kind": "List", "items": [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}}, `+podList("kube-system", `"nodeName": "a1"`)+`]}`)
	c.run("status", ExitFine, skippedOne)
}

func TestAMissingKindIsNamedWithTheCommandThatAddsIt(t *testing.T) {
	c := clusterInfo(t)
	c.write("kube-node-lease/pods.json", noPods)
	c.run("status", ExitFine, skippedOne+"\nwarning: the input lacks persistentvolumeclaims, persistentvolumes, statefulsets, storageclasses; .*kubectl get pvc,pv,.*")
	c.run("simulate --drain b1", ExitError, skippedOne+"\nerror: this is no all-clear: .*poddisruptionbudgets; .*")
	c.write("shop/pods.json", podList("shop", `"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]`))
	c.write("more.json", `{"kind": "List"}`)
	c.run("status", ExitError, skippedOne+"\nerror: .*no PersistentVolumeClaim data, .*kubectl get pvc,pv,.*/more-more.json'")
}

func TestWhatABundleCouldNotListIsMissing(t *testing.T) {
	c := collected{t, t.TempDir()}
	c.write("cluster-resources/nodes.json", nodeList)
	c.write("cluster-resources/pods/kube-node-lease.json", noPods)
	c.write("cluster-resources/pods/shop.json", podList("shop", `"nodeName": "a1"`))
	for _, name := range []string{"pvs", "storage-classes", "pvcs/shop", "statefulsets/shop", "pods-errors"} {
		c.write("cluster-resources/"+name+".json", "null")
	}
	c.run("status", ExitFine, skippedOne)
	c.write("cluster-resources/pods-errors.json", `{"bank": "forbidden"}`)
	c.run("status -n bank", ExitError, skippedOne+"\nerror: this is no all-clear: .*only the pods in kube-node-lease and shop.*")
}

func TestAFileNameStaysText(t *testing.T) {
	c := clusterInfo(t)
	c.write("\x1b[2J/pods.json", noPods)
	c.run("status -n default", ExitFine, skippedOne+"\nwarning: [^\x1b]*\\[2J[^\x1b]*")
}
