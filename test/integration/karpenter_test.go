//go:build tools

package integration

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-scheduler/zonal-scheduler/test/cluster"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

// besideKarpenter installs it while our scheduler runs.
func besideKarpenter(t *testing.T, zones string, consolidates bool) *scene {
	s := newSceneOn(t, cluster.Options{})
	s.besideDefaultScheduler()
	pool := cluster.NodePool{Consolidates: consolidates}
	for _, letter := range zones {
		pool.Zones = append(pool.Zones, f.ZoneOf(string(letter)))
	}
	s.must(s.StartKarpenter(s.ctx, pool))
	s.exports("zonal_scheduler_autoscaler_found 1")
	return s
}

// zones returns the letters of the running pods' zones, sorted. A bought node's name does not tell its zone.
func (s *scene) zones(prefix string, n int) string {
	s.t.Helper()
	var letters []string
	for _, name := range s.running(prefix, n) {
		node, err := s.Client.CoreV1().Nodes().Get(s.ctx, name, metav1.GetOptions{})
		s.must(err)
		letters = append(letters, strings.TrimPrefix(node.Labels[f.Zone], "zone-"))
	}
	slices.Sort(letters)
	return strings.Join(letters, "")
}

// bought lets Karpenter finish its last batch first.
func (s *scene) bought(want int) {
	s.t.Helper()
	s.heldOn()
	time.Sleep(3 * time.Second)
	got, err := s.NodesBought(s.ctx)
	s.must(err)
	require.Equal(s.t, want, got, "nodes bought")
}

// standard gives a node only the zone label that Karpenter knows, which its volumes then ask for.
func standard(node *v1.Node) { delete(node.Labels, f.DriverZone) }

func TestToolKarpenterOpensZonesForANewSet(t *testing.T) {
	s := besideKarpenter(t, "abc", false)
	s.nodes("a1", standard)
	s.start(f.Parallel(s.StatefulSet("db", 6, f.Zonal)))
	require.Equal(t, "aabbcc", s.zones("db", 6))
	s.bought(2)
}

func TestToolKarpenterEndsTheWaitForZonesThatItCannotBuy(t *testing.T) {
	s := besideKarpenter(t, "ab", false)
	s.nodes("a1", standard)
	s.start(s.StatefulSet("db", 4, f.Zonal))
	require.Equal(t, "aabb", s.zones("db", 4))
	s.bought(1)
}

func TestToolKarpenterAddsANodeForASeatAndForAReturnOverSkew(t *testing.T) {
	s := besideKarpenter(t, "a", false)
	s.nodes("a1 b1", standard, f.CPUs(4))
	for _, claim := range []string{"data-db-0", "data-db-1"} {
		s.add(s.Disk(claim, f.Where(f.Zone, "zone-a"))...)
	}
	s.start(s.StatefulSet("db", 2, f.Zonal, f.CPU("3"), f.Spread("db", f.Zone, v1.DoNotSchedule)))
	require.Equal(t, "aa", s.zones("db", 2))
	s.bought(1)

	s.add(s.Disk("data-log-1", f.Where(f.Host, "b1"))...)
	s.start(s.StatefulSet("log", 2, f.Local, f.CPU("3"), zoneWait("0s")))
	require.Equal(t, "ab", s.zones("log", 2))
	s.bought(2)
}

func TestToolKarpenterAddsAndKeepsNodesForACap(t *testing.T) {
	s := besideKarpenter(t, "a", true)
	s.awaitCapsPolicy()
	s.start(f.Parallel(s.StatefulSet("db", 3, "", f.CPU("100m"), maxPerNode("1"))), s.Pod("ballast", f.CPU("3900m"), theirs))
	before := s.running("db", 3)
	s.running("ballast", 1)
	s.deletePods("ballast")
	// By the time that it has removed the empty node, it has also weighed the others.
	s.eventually("consolidation", func() bool { n, err := s.NodesBought(s.ctx); return err == nil && n == 3 })
	for range 25 {
		time.Sleep(time.Second)
		require.True(t, maps.Equal(before, s.pods("db").Running()), "db was on %v, and is on %v", before, s.pods("db").Running())
	}
}

func TestToolKarpenterKeepsTheNodeThatASeatNeedsWhileThatLasts(t *testing.T) {
	s := besideKarpenter(t, "a", true)
	s.nodes("a1", standard, f.CPUs(4))
	s.add(s.Disk("data-db-0", f.Where(f.Host, "a1"))...)
	s.start(s.StatefulSet("db", 1, f.Local, f.CPU("3"), f.Gated))
	s.eventually("db-0", func() bool { return len(s.pods("db")) == 1 })
	s.start(s.Deployment("web", 1, f.CPU("3")))
	before := s.running("web", 1)
	for range 50 {
		time.Sleep(time.Second)
		require.Equal(t, before, s.pods("web").Running())
	}
	require.Contains(t, s.printed("status"), "from being removed")
	s.ungate("db-0")
	s.runsOn("db-0", "a1")
	s.bought(1)
}

func TestToolKarpenterDeclinesByNamingANodeThatIsOfNoUse(t *testing.T) {
	s := besideKarpenter(t, "a", false)
	s.nodes("a1 b1 c1", standard)
	s.add(s.Pod("noisy", f.On("c1")))
	s.start(s.StatefulSet("db", 3, f.Zonal, f.Apart("noisy", f.Host)))
	require.NotContains(t, s.zones("db", 3), "c")
	s.bought(0)
}
