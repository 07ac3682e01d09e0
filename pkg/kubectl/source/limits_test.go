package source

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func nested(open, innermost, end string, depth int) string {
	return strings.Repeat(open, depth) + innermost + strings.Repeat(end, depth)
}

func TestNestingIsLimited(t *testing.T) {
	for name, text := range map[string]func(depth int) string{
		"arrays":        func(depth int) string { return nested("[", "", "]", depth) },
		"Lists":         func(depth int) string { return nested(`{"kind": "List", "items": [`, "", "]}", (depth+1)/2) },
		"JSON field":    func(depth int) string { return `{"kind": "Other", "a": ` + nested(`{"a": `, "1", "}", depth-1) + "}" },
		"YAML, flow":    func(depth int) string { return "kind: Other\na: " + nested("{a: ", "1", "}", depth-1) },
		"YAML, block":   func(depth int) string { return nested("- ", "null", "", depth) },
		"YAML, aliased": func(depth int) string { return "kind: Other\na: &a [[]]\nb: " + nested("[", "*a", "]", depth-3) },
	} {
		_, err := names([]string{"-"}, text(MaxDepth))
		require.NoError(t, err, name)
		for _, depth := range []int{MaxDepth + 1, 20_000} { // the libraries stop at 10,000
			_, err = names([]string{"-"}, text(depth))
			require.ErrorIs(t, err, errTooDeep, "%s, %d", name, depth)
		}
	}
}

func TestAliasesThatMultiplyAreRefused(t *testing.T) {
	tenfold := func(levels int) string {
		text := "kind: Other\na0: &a0 x\n"
		for i := range levels {
			text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 10))
		}
		return text
	}
	long := func(aliases int) string {
		return "kind: Other\na: &a " + strings.Repeat("x", MaxAliased/100) + "\nb: [" + strings.Repeat("*a, ", aliases) + "]\n---\n"
	}
	_, err := names([]string{"-"}, long(60))
	require.NoError(t, err)
	for name, text := range map[string]string{
		"billions":          tenfold(30),
		"thousands":         tenfold(4),
		"a long scalar":     long(101),
		"several documents": long(60) + long(60),
		"itself":            "kind: Other\na: &a [*a]",
	} {
		_, err := names([]string{"-"}, text)
		require.ErrorIs(t, err, errAliases, name)
	}
}

func TestAMergedKeyMayBeOverridden(t *testing.T) {
	got, err := names([]string{"-"}, listOf("&pod\napiVersion: v1\nkind: Pod\nmetadata: &meta {name: a, namespace: bank}", "<<: *pod\nmetadata: {<<: *meta, name: b}"))
	require.NoError(t, err)
	require.Equal(t, "bank/a bank/b", got)
}

func TestItemsAfterOneThatIsNoObjectAreNotKept(t *testing.T) {
	o, err := newOutliner([]byte("[[], [], {}, {}, 1]")).value()
	require.NoError(t, err)
	require.Len(t, o.items, 1)
}
