package simulate

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/members"
)

// Upgrade is what replacing a pool of nodes takes. The rest of the report assumes that it has its surge nodes.
type Upgrade struct {
	Selector string     `json:"selector"`
	Zones    []Surge    `json:"zones"`
	Stranded []Stranded `json:"stranded"`
	// StatelessPodsMoved counts those that get a node again, and are not listed.
	StatelessPodsMoved int `json:"statelessPodsMoved"`
}

// Surge is one zone's part of an upgrade.
type Surge struct {
	// Zone is empty for the nodes that have none.
	Zone  string `json:"zone"`
	Nodes int    `json:"nodes"`
	// SurgeNodes is how many replacements must join ahead of the drains, for each evicted pod to have a place before its node is deleted.
	SurgeNodes int `json:"surgeNodes"`
	// Insufficient is true if some pod has none even though all the zone's replacements have joined.
	Insufficient bool `json:"insufficient,omitempty"`
}

// allowFor raises the surge to what a replay has needed.
func (u *Upgrade) allowFor(replay *Upgrade) {
	for i, other := range replay.Zones {
		u.Zones[i].SurgeNodes, u.Zones[i].Insufficient = max(u.Zones[i].SurgeNodes, other.SurgeNodes), u.Zones[i].Insufficient || other.Insufficient
	}
}

// ParseUpgrade reads a node selector. It refuses an empty one, which an unset variable would make of the whole cluster.
func ParseUpgrade(text string) (labels.Selector, error) {
	selector, err := labels.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("--upgrade %q is not a label selector: %w", text, err)
	}
	if selector.Empty() {
		return nil, errors.New("--upgrade needs a node label selector, such as pool=db, or " + v1.LabelHostname + " for all nodes")
	}
	return selector, nil
}

func (w *world) upgrade(selector labels.Selector) {
	moment, err := w.box.Moment()
	if !w.check(err) {
		return
	}
	topology, pool := moment.Topology, map[string][]string{}
	for position := range topology.Len() {
		if node := topology.Node(position); selector.Matches(labels.Set(node.Labels)) {
			zone := topology.Zones().NameOf(position)
			pool[zone] = append(pool[zone], node.Name)
		}
	}
	if len(pool) == 0 {
		w.check(fmt.Errorf("--upgrade %q matches no node; see kubectl get nodes --show-labels", selector))
		return
	}
	w.assume("Nodes are replaced zone by zone and by name, each once the pods of the last are ready. A replacement has its node's labels, taints, size and daemon pods.")
	w.readBudgets()
	w.strandUndrained(selector)
	w.upgraded = &Upgrade{Selector: selector.String()}
	for _, zone := range slices.Sorted(maps.Keys(pool)) {
		slices.Sort(pool[zone])
		w.upgraded.Zones = append(w.upgraded.Zones, w.upgradeZone(zone, pool[zone]))
	}
	w.upgraded.Stranded = w.latestStranded()
}

// upgradeZone starts over with one more surge node for as long as that may give a pod a place.
func (w *world) upgradeZone(zone string, nodes []string) Surge {
	surge := Surge{Zone: zone, Nodes: len(nodes)}
	for ; w.err == nil; surge.SurgeNodes++ {
		saved, done := w.clone(), false
		w.check(w.box.WhatIf(w.ctx, func() (bool, error) {
			surge.Insufficient = !w.replaceInTurn(nodes, surge.SurgeNodes)
			done = !surge.Insufficient || surge.SurgeNodes == len(nodes)
			return done, nil
		}))
		if done {
			break
		}
		w.state = saved
	}
	return surge
}

// replaceInTurn keeps the replacements a number of nodes ahead of the drains, and reports whether that is enough.
// It stops early if it is not, unless there are no more replacements to bring forward.
func (w *world) replaceInTurn(nodes []string, surge int) (enough bool) {
	enough = true
	for _, name := range nodes[:surge] {
		w.addReplacement(name)
	}
	for i := 0; i < len(nodes) && w.err == nil; i++ {
		w.progress(i, len(nodes))
		w.settle()
		pods := w.drain(nodes[i : i+1])
		if w.examine(nodes[i], pods) {
			if enough = false; surge < len(nodes) {
				return false
			}
		}
		// The scheduler lists all nodes anew when it is next asked after one has come or gone, so this is asked first.
		left := w.podsOn(nodes[i])
		if i+surge < len(nodes) {
			w.addReplacement(nodes[i+surge])
		}
		if slices.ContainsFunc(pods, w.exists) {
			w.assume("A node that a budget blocks stays, cordoned, and the upgrade goes on with its replacement.")
		} else {
			w.deleteNodes(nodes[i:i+1], left)
		}
	}
	w.settle()
	return enough
}

func (w *world) addReplacement(name string) {
	w.addNodeLike(name, name+"-new")
	w.freed = true
}

// addNodeLike lengthens a name that is taken.
func (w *world) addNodeLike(model, name string) {
	if _, err := w.box.Informers.Core().V1().Nodes().Lister().Get(name); err == nil {
		w.addNodeLike(model, name+"-new")
	} else if node := w.node(model); node != nil {
		w.check(w.box.AddNodeLike(w.ctx, node, name, nil))
		// The new node's daemon pods may count towards budgets.
		for _, info := range node.GetPods() {
			if members.IsDaemon(info.GetPod()) {
				for _, b := range w.budgetsOver(info.GetPod()) {
					delete(w.ready, b)
				}
			}
		}
	}
}
