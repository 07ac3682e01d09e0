package search

import (
	"slices"

	fwk "k8s.io/kube-scheduler/framework"
	stock "k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/snapshot"
)

// likeness lets one node's refusal stand for all that look the same to the filters that have a fingerprint.
type likeness struct {
	*verdicts
	covered      []string
	fingerprints []cycle.Fingerprint
	requests     snapshot.Amounts
	// known has nil for nodes that those filters pass.
	known catalog.Table[uint64, *fwk.Status]
}

func (v *verdicts) newLikeness() *likeness {
	l := &likeness{verdicts: v, requests: snapshot.AmountsOf(v.Info.CalculateResource().Resource, 1)}
	for _, plugin := range v.filters {
		if v.state.GetSkipFilterPlugins().Has(plugin) {
			continue
		}
		fingerprint, known := fingerprintOf(v.Cycle, plugin)
		if !known {
			v.PassedOver = append(v.PassedOver, plugin)
			continue
		}
		if l.covered = append(l.covered, plugin); fingerprint != nil {
			l.fingerprints = append(l.fingerprints, fingerprint)
		}
	}
	return l
}

// refusalOf returns nil if the node needs a verdict of its own. The likeness may be nil.
func (l *likeness) refusalOf(position int) *fwk.Status {
	if l == nil {
		return nil
	}
	var hash uint64
	for _, fingerprint := range l.fingerprints {
		hash = cycle.Mix(hash, fingerprint(position))
	}
	// Upstream wants a node to pass both without its nominated pods and with them.
	if refusal := l.ask(hash, position, false); refusal != nil {
		return refusal
	}
	left := l.Vitals()[position].Free.Minus(l.Promised()[position])
	if short := l.requests.Exceeding(&left); short != 0 {
		return l.ask(cycle.Mix(hash, short), position, true)
	}
	return nil
}

// ask runs the filters on the first node that has a hash, and keeps the refusal if the hash accounts for it.
func (l *likeness) ask(hash uint64, position int, withNominated bool) *fwk.Status {
	seen := len(l.known.Keys)
	refusal := l.known.Edit(hash)
	if len(l.known.Keys) == seen {
		return *refusal
	}
	filter, accounted := l.framework.RunFilterPlugins, l.covered
	if withNominated {
		filter, accounted = l.framework.RunFilterPluginsWithNominatedPods, []string{stock.NodeResourcesFit}
	}
	if status := filter(l.ctx, l.state, l.Pod, l.Nodes[position]); status.IsRejected() && slices.Contains(accounted, status.Plugin()) {
		*refusal = status
	}
	return *refusal
}

// fingerprintOf returns all that a filter can see of a node, or nil if that is nothing.
func fingerprintOf(c *cycle.Cycle, plugin string) (_ cycle.Fingerprint, known bool) {
	vitals := c.Vitals()
	switch plugin {
	case names.VolumeZonePin:
		return func(position int) uint64 { return bit(c.Home.Has(position)) }, true
	case stock.NodeName:
		return nil, c.Pod.Spec.NodeName == ""
	case stock.NodeUnschedulable, stock.TaintToleration:
		return func(position int) uint64 { return vitals[position].Restrictions }, true
	case stock.NodeAffinity:
		return func(position int) uint64 { return bit(c.Selects(position))<<1 | bit(c.ProfileSelects(position)) }, true
	case stock.NodePorts:
		ports := util.GetHostPorts(c.Pod)
		return func(position int) uint64 { return bit(snapshot.AnyTaken(ports, c.Nodes[position].GetUsedPorts())) }, true
	case stock.NodeResourcesFit:
		return resourcesFingerprint(c), true
	}
	if prepare := c.Fingerprints.Get(plugin); prepare != nil {
		fingerprint := prepare()
		return fingerprint, fingerprint != nil
	}
	return nil, false
}

// resourcesFingerprint says of each request whether a node has it free, and whether it would if it were empty.
func resourcesFingerprint(c *cycle.Cycle) cycle.Fingerprint {
	all, vitals := c.Info.CalculateResource().Resource, c.Vitals()
	requests := snapshot.AmountsOf(all, 1)
	var others []cycle.Fingerprint
	for name, amount := range all.GetScalarResources() {
		capacity := c.Capacity(name)
		others = append(others, func(position int) uint64 {
			// A resource that a node does not list may be left to a device class.
			allocatable, free := capacity(position)
			return bit(allocatable > 0)<<2 | bit(amount > allocatable)<<1 | bit(amount > free)
		})
	}
	return func(position int) uint64 {
		hash := requests.Exceeding(&vitals[position].Free)<<len(requests) | requests.Exceeding(&vitals[position].Allocatable)
		for _, other := range others {
			hash = cycle.Mix(hash, other(position))
		}
		return hash
	}
}

func bit(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}
