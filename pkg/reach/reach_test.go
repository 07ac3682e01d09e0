package reach

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

func TestWhichKeysAVolumeFixes(t *testing.T) {
	const serial = "topology.example.org/serial"
	topology := NewTopology([]*v1.Node{
		f.Node("a1", f.NodeLabel(serial, "8f3")), f.Node("a2", f.NodeLabel(serial, "21c")), f.Node("b1", f.NodeLabel(serial, "d07")),
	}, []string{f.Zone})
	for name, c := range map[string]struct {
		place      f.Place
		zone, host bool
	}{
		"anywhere":                  {},
		"regional":                  {place: f.Where(f.DriverZone, "zone-a", "zone-b")},
		"zonal":                     {place: f.InZone("a"), zone: true},
		"zonal, in a one-node zone": {place: f.InZone("b"), zone: true},
		"local, by hostname":        {place: f.Where(f.Host, "b1"), zone: true, host: true},
		"local, by a driver's key":  {place: f.OnNode("b1"), zone: true, host: true},
		"local, by an opaque ID":    {place: f.Where(serial, "d07"), zone: true, host: true},
		"local, on a lost node":     {place: f.OnNode("c1")},
	} {
		home := topology.Home(tiedTo(nil, Bound, f.Volume("v", f.Zonal, c.place), nil))
		require.Equal(t, c.zone, home.Fixes(f.Zone), name)
		require.Equal(t, c.host, home.Fixes(f.Host), name)
	}
}

func TestPatchedTopologyIsLikeANewOne(t *testing.T) {
	const rack = "example.org/rack"
	describe := func(topology *Topology) (facts []string) {
		for _, d := range []*Domains{topology.Zones(), topology.Domains(f.Host), topology.Domains(rack)} {
			for position := range topology.Len() {
				found, _ := topology.Position(topology.Node(position).Name)
				facts = append(facts, fmt.Sprint(found, d.NameOf(position), d.Named(d.NameOf(position)), len(d.Names), d.Shared()))
			}
		}
		for _, place := range []f.Place{f.InZone("a"), f.Where(rack, "0", "1"), f.OnNode("a7")} {
			facts = append(facts, fmt.Sprint(topology.Home(tiedTo(nil, Bound, f.Volume("v", f.Zonal, place), nil)).Nodes))
		}
		return facts
	}
	random, made := rand.New(rand.NewPCG(1, 1)), 0
	node := func() *v1.Node {
		made++
		node := f.Node(fmt.Sprint("aaaaabbbbc"[random.IntN(10):][:1], made))
		if random.IntN(4) > 0 {
			node.Labels[rack] = fmt.Sprint(random.IntN(40))
		}
		return node
	}
	var nodes []*v1.Node
	for range 150 {
		nodes = append(nodes, node())
	}
	topology := NewTopology(nodes, []string{f.Zone})
	for step := range 100 {
		before, was := topology, describe(topology)
		// Some versions are never asked, so that the next has to catch up with several.
		for range 1 + random.IntN(3) {
			nodes = slices.Clone(nodes)
			switch i, last := random.IntN(len(nodes)), len(nodes)-1; random.IntN(3) {
			case 0:
				nodes = append(nodes, node())
			case 1:
				nodes[i] = node()
			default:
				nodes[i] = nodes[last]
				nodes = nodes[:last]
			}
			topology = topology.With(nodes)
		}
		require.Equal(t, describe(NewTopology(nodes, []string{f.Zone})), describe(topology), "step %d", step)
		require.Equal(t, was, describe(before), "step %d changed an earlier topology", step)
	}
}
