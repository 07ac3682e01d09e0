package source

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func folder(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

func TestFoldersAreReadAsTheyCome(t *testing.T) {
	const event = "apiVersion: v1\ninvolvedObject:\n  apiVersion: v1\n  kind: Pod\n  name: db\nkind: Event\n"
	for name, c := range map[string]struct {
		files   map[string]string
		skipped int
	}{
		"by hand": {map[string]string{"a.YAML": nodeYAML, "sub/b.json": podJSON, "notes.txt": "{", ".git/c.yaml": "{", "._a.yaml": "\x00"}, 1},
		"support bundle": {map[string]string{
			"cluster-resources/nodes.json":                                   `[{"metadata": {"name": "a1"}, "status": {"addresses": [{"address": "***HIDDEN***"}]}}]`,
			"cluster-resources/pods/shop.json":                               `{"metadata": {}, "items": [{"metadata": {"name": "db"}}]}`,
			"cluster-resources/pvcs/shop.json":                               `{"kind": "PersistentVolumeClaimList", "apiVersion": "v1", "items": null}`,
			"cluster-resources/statefulsets/shop.json":                       "null",
			"version.yaml":                                                   "apiVersion: troubleshoot.sh/v1beta2\nkind: SupportBundle\n",
			"cluster-resources/pvs.json":                                     "",
			"cluster-resources/pvs-errors.json":                              `["forbidden"]`,
			"cluster-resources/services/nodes.json":                          `[{"metadata": {"name": "web"}}]`,
			"cluster-resources/resources.json":                               `[{"groupVersion": "v1", "resources": [{"name": "pods", "kind": "Pod", "verbs": []}]}]`,
			"cluster-resources/custom-resources/nodes.longhorn.io/shop.yaml": "- apiVersion: longhorn.io/v1beta2\n  kind: Node\n  metadata:\n    name: ***HIDDEN***\n",
			"cluster-resources/pods/logs/shop/db/db.log":                     "started",
			"search/nodes.json":                                              `{"nodes": {}}`,
			"analysis.json":                                                  "[]",
		}, 8},
		"must-gather": {map[string]string{
			"image/cluster-scoped-resources/core/nodes/a1.yaml": "---\n" + nodeYAML,
			"image/namespaces/shop/core/pods.yaml":              "---\n" + strings.Replace(listOf(podYAML), "kind: List", "kind: PodList", 1),
			"image/namespaces/shop/pods/db/db.yaml":             "---\n" + podYAML,
			"image/namespaces/shop/core/secrets.yaml":           "---\napiVersion: v1\nitems: [not parsed\nkind: SecretList\n",
			"image/namespaces/shop/core/events.yaml":            strings.Split(listOf(event), "kind: List")[0],
			"image/etcd_info/members.json":                      `{"members": [`,
			"image/deep.json":                                   nested("[", "", "]", MaxDepth+1),
			"timestamp":                                         "",
		}, 4},
		"cluster-info dump": {map[string]string{
			"nodes.json":       `{"kind": "NodeList", "apiVersion": "v1", "items": [{"metadata": {"name": "a1"}}]}`,
			"shop/pods.yaml":   "apiVersion: v1\nitems:\n- metadata:\n    name: db\nkind: PodList\n",
			"shop/db/logs.txt": logs,
		}, 1},
	} {
		dir := folder(t, c.files)
		got, err := names([]string{dir}, "")
		require.NoError(t, err, name)
		require.Equal(t, "/a1 shop/db", got, name)
		dump, err := Files([]string{dir}, nil, "shop")
		require.NoError(t, err, name)
		require.Equal(t, c.skipped, dump.Skipped, name)
	}
}

func TestLinksAreFollowedToFilesOnlyAndLogsAreNotRead(t *testing.T) {
	dir := folder(t, map[string]string{"node.txt": nodeYAML, "log.json": `{"level": "info"}`})
	require.NoError(t, os.Truncate(filepath.Join(dir, "log.json"), MaxInput+1))
	for link, target := range map[string]string{"node.yaml": "node.txt", "gone.yaml": "nowhere", "loop.json": "."} {
		require.NoError(t, os.Symlink(target, filepath.Join(dir, link)))
	}
	dump, err := Files([]string{dir}, nil, "shop")
	require.NoError(t, err)
	require.Len(t, dump.Objects, 1)
	require.Equal(t, 4, dump.Skipped)
}

func TestADamagedDumpInAFolderIsNotSkipped(t *testing.T) {
	for name, text := range map[string]string{
		"cut.json":                         `{"apiVersion": "v1", "items": [` + podJSON,
		"typed.json":                       `{"kind": "PodList", "apiVersion": "v1", "items": [{"meta`,
		"cut.yaml":                         strings.Split(listOf(podYAML), "kind: List")[0],
		"warned.json":                      "Warning: deprecated\n" + podJSON,
		"second.yaml":                      "replicas: 3\n---\n" + podYAML,
		"joined.yaml":                      podYAML + "apiVersion: v1\nkind: Service\n",
		"misspelt.yaml":                    "apiVersion: v1\nkind: pod\n",
		"deep.yaml":                        podYAML + "spec: " + nested("[", "", "]", MaxDepth),
		"shop/pods.yaml":                   "apiVersion: v1\nitems:\n- metadata:\n    name: db\n",
		"bank/pods.yaml":                   "apiVersion: v1\nitems:\n- metadata:\n    name: db\nkind: PodLi",
		"shop/pods.json":                   "",
		"bank/pods.json":                   "{\n    \"kind\": \"Po",
		"core/nodes/a1.yaml":               "\x00\x00",
		"cluster-resources/pvcs/shop.json": `[{"metadata": {"na`,
	} {
		_, err := names([]string{folder(t, map[string]string{name: text})}, "")
		require.ErrorContains(t, err, filepath.FromSlash(name)+": ", name)
	}
}

func TestNoManifestInAFolderIsSkipped(t *testing.T) {
	_, err := Manifests([]string{folder(t, map[string]string{"a.yaml": podYAML, "b.yaml": "metadata: {name: web}"})}, nil, "shop")
	require.ErrorIs(t, err, errNoKind)
}

func TestTheNewestOfAnObjectIsKept(t *testing.T) {
	at := func(version string) string { return podYAML + `  resourceVersion: "` + version + "\"\n" }
	dump, err := Files([]string{folder(t, map[string]string{"a.yaml": at("8"), "b.yaml": at("10"), "c.yaml": at("9")})}, nil, "shop")
	require.NoError(t, err)
	require.Len(t, dump.Objects, 1)
	require.Equal(t, "10", dump.Objects[0].GetResourceVersion())
}
