//go:build tools

package integration

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/diagnosis"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl"
	"github.com/zonal-scheduler/zonal-scheduler/test/cluster"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

// blocks returns the runs of commands that rebalance prints, as a reader would copy them.
func (s *scene) blocks(want int, args ...string) []string {
	s.t.Helper()
	text := s.printed(append([]string{"rebalance"}, args...)...)
	blocks := regexp.MustCompile(`(?m)(^ {5}\S.*\n)+`).FindAllString(text, -1)
	require.Len(s.t, blocks, want, text)
	return blocks
}

// paste gives up where a block would keep its reader waiting.
func (s *scene) paste(block string) (output string, ok bool) {
	ctx, cancel := context.WithTimeout(s.ctx, 2*patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", block)
	cmd.Env, cmd.WaitDelay = append(os.Environ(), "PATH="+cluster.Binary("")+":"+os.Getenv("PATH")), time.Second
	text, err := cmd.CombinedOutput()
	return block + string(text), err == nil
}

func (s *scene) works(block string) {
	s.t.Helper()
	output, ok := s.paste(block)
	require.True(s.t, ok, output)
}

func (s *scene) stops(block, reason string) {
	s.t.Helper()
	output, ok := s.paste(block)
	require.False(s.t, ok, output)
	require.Regexp(s.t, reason, output)
}

func (s *scene) volumeOf(claim string) string {
	found, err := s.Client.CoreV1().PersistentVolumeClaims(s.ns).Get(s.ctx, claim, metav1.GetOptions{})
	if err != nil {
		return ""
	}
	return found.Spec.VolumeName
}

func (s *scene) volumeExists(name string) bool {
	_, err := s.Client.CoreV1().PersistentVolumes().Get(s.ctx, name, metav1.GetOptions{})
	return err == nil
}

// twoInZoneA leaves db-0 and db-1 in zone-a and db-2 in zone-b, on volumes that are deleted with their claims.
func (s *scene) twoInZoneA(options ...f.PodOption) {
	s.nodes("a1 a2 b1")
	set := s.StatefulSet("db", 2, f.Zonal, append(options, f.Apart("db", f.Host), zoneWait("0s"))...)
	wal := set.Spec.VolumeClaimTemplates[0]
	wal.Name = "wal"
	set.Spec.VolumeClaimTemplates = append(set.Spec.VolumeClaimTemplates, wal)
	s.cordon("b1", true)
	s.start(set)
	s.running("db", 2)
	s.cordon("b1", false)
	s.scale("db", 3)
	s.perZone("db", 2, 1)
}

func TestToolRebalanceWorksAsPrintedAndGoesBack(t *testing.T) {
	s := newScene(t)
	s.twoInZoneA()
	s.nodes("c1")
	data, wal := s.volumeOf("data-db-1"), s.volumeOf("wal-db-1")
	blocks := s.blocks(3)
	rebuild, wayBack, cleanUp := blocks[0], blocks[1], blocks[2]
	s.stops(wayBack, "is not Released")

	s.works(rebuild)
	s.runsOn("db-1", "c1")
	s.stops(rebuild, "taken already")
	rebuilt := s.volumeOf("data-db-1")

	s.works(wayBack)
	s.perZone("db", 2, 1)
	require.Equal(t, []string{data, wal}, []string{s.volumeOf("data-db-1"), s.volumeOf("wal-db-1")})
	require.True(t, s.volumeExists(rebuilt))

	s.works(rebuild)
	s.perZone("db", 1, 1, 1)
	s.works(cleanUp)
	s.eventually("the old volumes to go", func() bool { return !s.volumeExists(data) && !s.volumeExists(wal) })
	output, code := s.zonal("rebalance")
	require.Equal(t, kubectl.ExitFine, code, output)
}

func TestToolRebalanceGoesBackFromARebuildThatGotNoVolume(t *testing.T) {
	s := newScene(t)
	s.twoInZoneA()
	s.nodes("c1")
	old, blocks := s.volumeOf("data-db-1"), s.blocks(3)
	s.Hardware.SetFaults(cluster.Faults{Failed: func(*v1.PersistentVolumeClaim) bool { return true }})
	s.stops(strings.ReplaceAll(blocks[0], "--timeout=6h", "--timeout=3s"), "timed out")
	require.Empty(t, s.volumeOf("data-db-1"))

	s.works(blocks[1])
	s.perZone("db", 2, 1)
	require.Equal(t, old, s.volumeOf("data-db-1"))
}

func TestToolRebalanceOptsInAndWaitsForItsNode(t *testing.T) {
	s := newScene(t)
	s.besideDefaultScheduler()
	s.Hardware.SetFaults(cluster.Faults{})
	s.twoInZoneA(f.Scheduler(v1.DefaultSchedulerName), f.Prefers(f.Where("disk", "fast")))
	s.nodes("a3", f.NodeLabel("disk", "fast"))
	s.nodes("c1", f.Cordoned)
	old, blocks := s.volumeOf("data-db-1"), s.blocks(4)
	s.stops(blocks[1], "earlier step has not taken effect")
	s.works(blocks[0])
	s.stops(blocks[1], "c1 is cordoned")
	require.Equal(t, old, s.volumeOf("data-db-1"))

	s.nodes("c2")
	s.works(blocks[1])
	s.runsOn("db-1", "c2")
}

func TestToolRebalanceReplacesAMemberWhoseNodeIsGone(t *testing.T) {
	s := newScene(t)
	s.nodes("a1 b1 c1")
	s.start(s.StatefulSet("db", 3, f.Local))
	node := s.running("db", 3)["db-1"]
	s.remove(f.Node(node))
	s.nodes(node + "-new")
	s.deletePods("db-1")
	s.told("db-1", diagnosis.VolumeNodeGone)
	s.works(s.blocks(3, "--member", "db-1")[0])
	s.runsOn("db-1", node+"-new")
}
