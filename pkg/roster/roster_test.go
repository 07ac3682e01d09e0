package roster_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/roster"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
	"github.com/zonal-scheduler/zonal-scheduler/test/sandboxtest"
)

const ns f.Namespace = "shop"

// describe lists all that a roster counts, in no order.
func describe(r *roster.Roster) (facts []string) {
	for i, zone := range r.InZone.Keys {
		facts = append(facts, fmt.Sprint("zone ", zone, r.InZone.Values[i]))
	}
	for i, position := range r.OnNode.Keys {
		facts = append(facts, fmt.Sprint("node ", position, r.OnNode.Values[i]))
	}
	for i, likeness := range r.Away.Keys {
		for _, m := range r.Away.Values[i] {
			facts = append(facts, fmt.Sprintf("away %s %p", m.Name, likeness.Home))
		}
	}
	for _, l := range r.Locations() {
		facts = append(facts, fmt.Sprintf("%s %p %s %d %d %p", l.Name, l.Member, l.State, l.Node, l.Zone, l.Home))
	}
	return append(facts, fmt.Sprint(r.Known, r.Wanted, r.Ordinals))
}

func TestKeptRosterIsLikeANewOne(t *testing.T) {
	const size = 24
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 1))
		node := func() string { return fmt.Sprint("abc"[random.IntN(3):][:1], random.IntN(3)) }
		group := f.With(f.Label(names.GroupLabel, "store"))
		set := ns.StatefulSet("db", size, f.Zonal, group)
		box := sandboxtest.With(t, [][]runtime.Object{f.Nodes("a0 a1 a2 b0 b1 b2 c0 c1")}, set)
		for i := range size {
			place := []f.Place{f.InZone(node()), f.InZone(node()), f.OnNode(node()), f.Where(f.DriverZone, "zone-a", "zone-b")}[random.IntN(4)]
			box.AddAll(slices.Concat(ns.Disk(fmt.Sprint("data-db-", i), place), ns.Disk(fmt.Sprint("data-kafka-", i), place, f.Label(names.GroupLabel, "store")))...)
		}
		var kept *roster.Roster
		for step := range 150 {
			pod := []*v1.Pod{f.Replica(set, random.IntN(size)), ns.Broker(random.IntN(size), group)}[random.IntN(2)]
			switch random.IntN(12) {
			case 0:
				box.Clock.Step(box.Settings.SeatTimeout / 3)
			case 1:
				box.Delete(f.Node(node()))
			case 2:
				box.Add(f.Node(node()))
			case 3:
				box.Add(f.Node(node(), f.Cordoned))
			case 4:
				set = set.DeepCopy()
				set.Spec.Replicas = new(int32(size - random.IntN(8)))
				box.Add(set)
			case 5, 6, 7:
				box.Delete(pod)
			case 8:
				box.Add(f.Terminating(sandbox.BoundTo(pod, node())))
			default:
				box.Add(sandbox.BoundTo(pod, node()))
			}
			view := box.View(f.Replica(set, random.IntN(size)))
			if step > 0 {
				require.Same(t, kept, view.Group(), "the roster was not kept")
			}
			kept = view.Group()
			fresh := roster.New(view.Moment, roster.Scope{Group: view.Self.Group}, slices.DeleteFunc(box.Index.InGroup(view.Self.Group), view.Self.Is))
			require.ElementsMatch(t, describe(fresh), describe(kept), "seed %d, step %d", seed, step)
		}
	}
}
