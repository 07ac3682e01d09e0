package seats

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/config"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

const (
	ns      f.Namespace = "shop"
	timeout             = 5 * time.Minute
)

var (
	noon  = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	db    = members.Ref{Namespace: string(ns), Kind: members.KindStatefulSet, Name: "db"}
	other = members.Ref{Namespace: string(ns), Kind: members.KindPod, Name: "web"}
)

func moment(after time.Duration) Moment {
	var nodes []fwk.NodeInfo
	for _, name := range []string{"a1", "a2", "b1"} {
		info := framework.NewNodeInfo()
		info.SetNode(f.Node(name))
		nodes = append(nodes, info)
	}
	at := Moment{Snapshot: snapshot.New(), Settings: config.DefaultSettings(), Now: noon.Add(after)}
	at.Update(nodes, at.Settings.ZoneKeys)
	return at
}

// away returns an operator's member, of group db, that left at noon.
func away(t *testing.T, name string, place f.Place) *members.Member {
	informer := informers.NewSharedInformerFactory(nil, 0).Core().V1().PersistentVolumes()
	volumes, err := reach.NewVolumes(informer)
	require.NoError(t, err)
	disk := ns.Disk(name, place)
	require.NoError(t, informer.Informer().GetStore().Add(disk[0]))
	return &members.Member{
		Name: name, Group: db, Workload: db, Ordinal: -1, HadPod: true, AwaySince: noon, PodlessSince: noon,
		Claims:   []reach.Claim{volumes.Locate(disk[1].(*v1.PersistentVolumeClaim))},
		Template: &members.Template{PodInfo: &framework.PodInfo{Pod: ns.Pod(name)}},
	}
}

func wanted(m *members.Member) {
	m.Set, m.Ordinal, m.Expectation = f.Parallel(ns.StatefulSet("db", 3, f.Zonal)), 1, members.Expected
}

func ordered(m *members.Member) { wanted(m); m.Set.Spec.PodManagementPolicy = "" }

func withPod(m *members.Member) { m.Pods = []*v1.Pod{ns.Pod(m.Name)} }

func unseen(m *members.Member) { m.HadPod = false }

func TestStateOfAMemberWithoutARunningPod(t *testing.T) {
	for name, c := range map[string]struct {
		change     func(*members.Member)
		now, later State
	}{
		"seen leaving": {func(*members.Member) {}, Absent, Dormant},
		"never seen":   {unseen, Presumed, Dormant},
		"wanted":       {func(m *members.Member) { unseen(m); wanted(m) }, Absent, Absent},
		"Pending":      {withPod, Absent, Absent},
		"retired":      {func(m *members.Member) { withPod(m); m.Expectation = members.Retired }, Dormant, Dormant},
		"nominated":    {func(m *members.Member) { withPod(m); m.Pods[0].Status.NominatedNodeName = "a1" }, Present, Present},
		"no home":      {func(m *members.Member) { m.Claims = nil }, Unplaced, Unplaced},
	} {
		m := away(t, "db-1", f.InZone("a"))
		c.change(m)
		require.Equal(t, c.now, moment(timeout-time.Second).Locate(m).State, name)
		require.Equal(t, c.later, moment(timeout).Locate(m).State, name)
	}
}

// contender was first refused a minute after noon.
func contender(group members.Ref, after time.Duration) *Contender {
	pod, at := ns.Pod("new"), moment(after)
	pod.Status.Conditions = []v1.PodCondition{{Type: v1.PodScheduled, LastTransitionTime: metav1.NewTime(noon.Add(time.Minute))}}
	return &Contender{Moment: at, Pod: pod, Self: &members.Member{Name: "new", Group: group, Workload: group}, Home: at.Topology.Home(), LastNode: reach.None}
}

func TestHowFirmASeatIsAndUntilWhen(t *testing.T) {
	const gone = Firmness(-1)
	for name, c := range map[string]struct {
		change   func(*members.Member)
		group    members.Ref
		priority int32
		first    Firmness
		until    time.Duration
		later    Firmness
	}{
		"another group":                    {change: wanted, group: other, first: Timed, until: timeout, later: gone},
		"higher priority":                  {change: wanted, group: db, priority: 1, first: Yielding, later: Yielding},
		"lower priority":                   {change: wanted, group: db, priority: -1, first: Firm, later: Firm},
		"sibling, Pending":                 {change: withPod, group: db, first: Timed, until: timeout + time.Minute, later: GaveWay},
		"sibling, soon dormant":            {change: unseen, group: db, first: Timed, until: timeout, later: gone},
		"presumed, of another group":       {change: unseen, group: other, first: Yielding, later: gone},
		"nothing brings it back":           {change: func(m *members.Member) { m.Transient = true }, group: other, first: Yielding, later: gone},
		"OrderedReady waits for pod":       {change: ordered, group: db, first: Timed, until: timeout + time.Minute, later: GaveWay},
		"another set's first pod may wait": {change: func(m *members.Member) { ordered(m); m.Workload.Name = "replicas" }, group: db, first: Timed, until: timeout + time.Minute, later: GaveWay},
		"OrderedReady has made it":         {change: func(m *members.Member) { ordered(m); withPod(m) }, group: db, first: Firm, later: Firm},
		"nothing says what it's like":      {change: func(m *members.Member) { m.Template = nil }, group: db, first: gone, later: gone},
	} {
		m := away(t, "db-1", f.InZone("a"))
		c.change(m)
		for after, want := range map[time.Duration]Firmness{2 * time.Minute: c.first, timeout + time.Minute: c.later} {
			asker := contender(c.group, after)
			asker.Pod.Spec.Priority = &c.priority
			seat, ok := asker.SeatOf(m)
			if require.Equal(t, want != gone, ok, name); ok {
				require.Equal(t, want, seat.Firmness, name)
			}
			if want == Timed {
				require.Equal(t, noon.Add(c.until), seat.Until, name)
			}
		}
	}
}

func TestSeatUnderASpreadIsFirmOnlyWhereTheReturnCouldBeRefused(t *testing.T) {
	m, asker := away(t, "db-1", f.InZone("a")), contender(db, time.Hour)
	wanted(m)
	for key, want := range map[string]Firmness{f.Zone: GaveWay, f.Host: Firm} {
		seat, _ := asker.SeatUnderSpread(m, key)
		require.Equal(t, want, seat.Firmness, key)
	}
	m = away(t, "db-1", f.InZone("a"))
	unseen(m)
	_, ok := contender(db, 0).SeatUnderSpread(m, f.Zone)
	require.False(t, ok, "a presumed member counts in no constraint")
}

func TestTwoReturningMembersNeverBlockEachOther(t *testing.T) {
	var all []*members.Member
	for name, place := range map[string]f.Place{"local": f.OnNode("a1"), "zonal": f.InZone("a"), "regional": f.Where(f.Zone, "zone-a", "zone-b"), "pair": f.Where(f.Host, "a1", "b1")} {
		for _, left := range []string{"", "a1"} {
			m := away(t, name+left, place)
			wanted(m)
			m.Departure = members.Departure{Node: left, At: noon}
			all = append(all, m)
		}
	}
	blocks := func(holder, m *members.Member) bool {
		asker := contender(db, 0)
		asker.Self, asker.Home, asker.LastNode = m, asker.Topology.Home(m.Claims...), asker.LastNodeOf(m)
		seat, ok := asker.SeatInRoom(holder)
		return ok && seat.Blocks()
	}
	blocked := map[[2]string]bool{}
	for _, a := range all {
		for _, b := range all {
			blocked[[2]string{a.Name, b.Name}] = blocks(a, b)
			require.False(t, blocks(a, b) && blocks(b, a), "%s and %s", a.Name, b.Name)
		}
	}
	require.True(t, blocked[[2]string{"local", "zonala1"}], "less choice goes first")
	require.True(t, blocked[[2]string{"zonala1", "zonal"}], "then the one that has just left")
}
