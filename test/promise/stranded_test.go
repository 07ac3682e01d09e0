package promise

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"

	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

func TestAChangeExcusesOnlyWhatItExplains(t *testing.T) {
	db := func(open, cordoned, disks string, nodes ...string) *State {
		return state(f.Nodes(open), f.Nodes(cordoned, f.Cordoned), set("db", disks, nodes, f.Apart("db", f.Host)))
	}
	// Each history ends with a member Pending and its siblings on every node that it could use.
	for name, test := range map[string]struct {
		history []*State
		want    error
	}{
		"a cordon of its free node": {
			[]*State{db("a1 a2", "", "aa", "a1", "-"), db("a1", "a2", "aa", "a1", "")}, nil},
		"a cordon in another zone": {
			[]*State{db("a1 b1", "", "aa", "a1", "-"), db("a1", "b1", "aa", "a1", "")}, ErrStranded},
		"a cordon of a node that a sibling has anyway": {
			[]*State{db("a1 a2", "", "aaa", "a1", "a2", "-"), db("a1", "a2", "aaa", "a1", "a2", "")}, ErrStranded},
		"a cordon that is over": {
			[]*State{db("a1", "", "aa", "a1", "-"), db("", "a1", "aa", "a1", "-"), db("a1", "", "aa", "a1", "")}, ErrStranded},
		"a sibling placed while the member ran on the cordoned node": {
			[]*State{db("a1 a2", "", "a", "a2"), db("a1", "a2", "a", "a2"), db("a1", "a2", "aa", "", "a1")}, nil},
		"a sibling placed on the last node that a cordon had left": {
			[]*State{db("a1 a2", "", "a", "-"), db("a1", "a2", "a", "-"), db("a1", "a2", "aa", "", "a1")}, ErrStranded},

		"the loss of its node": {
			[]*State{db("a1 a2", "", "aa", "a1", "a2"), db("a1", "", "aa", "a1", "")}, nil},
		"a loss in another zone": {
			[]*State{db("a1 b1", "", "aa", "a1", "-"), db("a1", "", "aa", "a1", "")}, ErrStranded},
		"a sibling placed after the loss": {
			[]*State{db("a1 a2", "", "a", "a2"), db("a1", "", "a", "a2"), db("a1", "", "aa", "", "a1")}, ErrStranded},

		"its revival": {
			[]*State{db("a1", "", "aa", "a1"), db("a1", "", "aa", "a1", "")}, nil},
		"the revival of the sibling that took its node": {
			[]*State{db("a1 a2", "", "aaa", "a1", "a2"), db("a1 a2", "", "aaa", "", "a2", "a1")}, nil},
		"the same, with that node cordoned since": {
			[]*State{db("a1 a2", "", "aaa", "a1", "a2"), db("a2", "a1", "aaa", "", "a2", "a1")}, nil},
		"a revival in another zone": {
			[]*State{db("a1 b1", "", "aab", "a1", "-"), db("a1 b1", "", "aab", "a1", "", "b1")}, ErrStranded},
		"a sibling placed after the revival": {
			[]*State{db("a1", "", "-a", "-"), db("a1", "", "-a", "-", "-"), db("a1", "", "aa", "a1", "")}, ErrStranded},
		"a scale-up that revives nobody": {
			[]*State{db("a1", "", "a", "-"), db("a1", "", "aa", "", "a1")}, ErrStranded},
	} {
		t.Run(name, func(t *testing.T) {
			var changes Changes
			now := test.history[0]
			for _, next := range test.history[1:] {
				changes.Record(now, next)
				now = next
			}
			require.ErrorIs(t, now.NobodyStranded(Changes{}), ErrStranded)
			require.ErrorIs(t, now.NobodyStranded(changes), test.want)
		})
	}
}

func TestOnlyASiblingOfEqualPriorityStrands(t *testing.T) {
	judge := func(sibling []runtime.Object) error {
		return state(f.Nodes("a1"), set("follower", "a", on(""), pair), sibling).NobodyStranded(Changes{})
	}
	require.ErrorIs(t, judge(set("leader", "a", on("a1"), pair)), ErrStranded)
	require.NoError(t, judge(set("leader", "a", on("a1"), pair, f.Priority(high))))
}
