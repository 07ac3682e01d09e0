package source

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const (
	nodeYAML = "apiVersion: v1\nkind: Node\nmetadata:\n  name: a1\n"
	podYAML  = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: db\n"
	nodeJSON = `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a1"}}`
	podJSON  = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "db"}}`
	logs     = "==== START logs for container c of pod shop/db ====\n---\n{\"kind\": \"Pod\"}\nno newline==== END logs for container c of pod shop/db ====\n"
)

func listOf(documents ...string) string {
	var list strings.Builder
	for _, document := range documents {
		list.WriteString("- " + strings.ReplaceAll(strings.TrimSpace(document), "\n", "\n  ") + "\n")
	}
	return "apiVersion: v1\nitems:\n" + list.String() + "kind: List\nmetadata:\n  resourceVersion: \"\"\n"
}

func names(paths []string, stdin string) (string, error) {
	dump, err := Files(paths, strings.NewReader(stdin), "shop")
	if err != nil {
		return "", err
	}
	var names []string
	for _, object := range dump.Objects {
		names = append(names, object.GetNamespace()+"/"+object.GetName())
	}
	return strings.Join(names, " "), nil
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(listOf(nodeYAML, podYAML))
	require.NoError(t, err)
	large := listOf(nodeYAML, "apiVersion: v1\nkind: ConfigMap\ndata:\n  text: |\n"+strings.Repeat("    - items:\n\n", splitAbove/10), podYAML)
	for name, text := range map[string]string{
		"documents":              "---\n# comment\n---\n" + nodeYAML + "--- # next\n" + podYAML + "---\n",
		"List":                   listOf(nodeYAML, podYAML),
		"large List":             large,
		"large List, CRLF":       strings.ReplaceAll(large, "\n", "\r\n"),
		"byte-order mark":        "\ufeff" + nodeJSON + podJSON,
		"UTF-16":                 utf16,
		"JSON List":              `{"kind": "List", "items": [` + nodeJSON + `,` + podJSON + `]}`,
		"JSON array":             "[" + nodeJSON + "," + podJSON + "]",
		"JSON between dashes":    nodeJSON + "\n---\n" + podJSON,
		"JSON list, no kind":     `{"items": [` + nodeJSON + `,` + podJSON + `]}`,
		"nested lists":           `[[], null, [` + nodeJSON + `], {"kind": "List", "items": [{"items": null, "kind": "PodList"}, ` + podJSON + `]}]`,
		"flow style":             "{apiVersion: v1, kind: Node, metadata: {name: a1}}\n---\n" + podYAML,
		"anchor in another item": strings.Replace(strings.Replace(large, "apiVersion: v1\n  kind: Node", "apiVersion: &v v1\n  kind: Node", 1), "v1\n  kind: Pod", "*v\n  kind: Pod", 1),
		"logs between JSON":      nodeJSON + "\n" + logs + logs + podJSON + "\n" + logs,
		"logs between YAML":      nodeYAML + logs + "---\n" + podYAML + logs,
		"typed list":             nodeJSON + `{"apiVersion": "v1", "kind": "PodList", "items": [{"metadata": {"name": "db"}}]}`,
		"unknown kinds":          listOf(nodeYAML, "apiVersion: longhorn.io/v1beta2\nkind: Node", "apiVersion: example.org/v1\nkind: AllowList\nitems: 3", podYAML),
	} {
		got, err := names([]string{"-"}, text)
		require.NoError(t, err, name)
		require.Equal(t, "/a1 shop/db", got, name)
	}
}

func TestBadInputNamesTheFileAndTheCause(t *testing.T) {
	file := filepath.Join(t.TempDir(), "dump.yaml")
	for text, cause := range map[string]string{
		nodeYAML + "---\nkind: Pod\n  name: [":              "document 2.*line",
		"apiVersion: apps/v1beta1\nkind: StatefulSet":       "apps/v1beta1.*use apps/v1",
		"apiVersion: extensions/v1beta1\nkind: Deployment":  "extensions/v1beta1.*use apps/v1",
		"NAME   STATUS\na1     Ready":                       "not a Kubernetes object",
		strings.Split(listOf(nodeYAML), "kind: List")[0]:    "cut short",
		listOf(nodeYAML) + listOf(podYAML):                  "already set",
		"apiVersion: v1\nkind: pod":                         "spelt Pod",
		nodeYAML + logs[:70]:                                "within a container's log",
		"{kind: Node}\n" + podJSON:                          "invalid character",
		"---\n" + nodeJSON + "\n" + podJSON:                 "between documents",
		`{"kind": "PodList", "items": {}}`:                  "must be an array",
		"a: &a 1\nb: *a\nb: 2":                              "line 3.*already set",
		strings.Replace(nodeJSON, "a1", redacted, 1):        "redacted",
		`{"kind": "LIST", "items": []}`:                     "LIST.*misspelt",
		nodeJSON[:30]:                                       "unexpected EOF",
		podYAML + "spec:\n  nodeSelector:\n    zone: [a]\n": "nodeSelector",
		"apiVersion: v1\nkind: Pod\nmetadata: {labels: {}}": "no name",
	} {
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
		_, err := names([]string{file}, "")
		require.Error(t, err, text)
		require.Regexp(t, fmt.Sprintf("(?s)^%s: .*%s", file, cause), err.Error())
	}
	require.NoError(t, os.Truncate(file, MaxInput+1))
	_, err := names([]string{file}, "")
	require.ErrorIs(t, err, errTooLarge)
}
