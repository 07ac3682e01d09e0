package search

import (
	"cmp"
	"iter"
	"math"
	"math/rand/v2"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
)

const (
	// maxBatch bounds the filtering that is wasted when a long run of refusals ends.
	maxBatch = 512
	// Each class gets a full sample until there are this many; later ones get a node each.
	fullSamples   = 3
	emptiestNodes = 3
)

type search struct {
	*verdicts
	size int

	// classOf is by position and numbers the shares. It is nil if there is only one.
	classOf []int32
	shares  []share
	// open counts the classes that still take nodes.
	open int
	// undrawn adds up that of the open shares.
	undrawn int
	sample  sets.Set[string]
	// Nodes that do more than maxHarm are passed over. nextHarm is the least that one of those does, or zero.
	maxHarm, nextHarm int
}

// share is one class's part of the sample. It comes from the best tier in which the class has a feasible node.
type share struct {
	found int
	// softTainted counts the nodes with a PreferNoSchedule taint, which do not fill the share.
	softTainted int
	closed      bool
	// undrawn counts the class's nodes in the present tier that have not come up yet.
	undrawn int
}

// run returns no node only if none of the home's is feasible.
func (s *search) run(classes *classifier) sets.Set[string] {
	if position, ok := s.Topology.Position(s.Pod.Status.NominatedNodeName); ok && s.anyFeasible([]int{position}) {
		return sets.New(s.Pod.Status.NominatedNodeName)
	}
	tiers := []cycle.Tier{{Parts: [][]int{s.Home.Nodes}}}
	if s.Ranking != nil {
		tiers = s.Ranking.Tiers(s.anyFeasible)
	}
	s.classOf, s.open = classes.classify(s.Cycle)
	s.shares, s.sample = make([]share, s.open), make(sets.Set[string], s.size)
	for {
		for _, tier := range tiers {
			if s.open > 0 {
				s.draw(tier)
			}
		}
		if len(s.sample) > 0 || s.nextHarm == 0 {
			return s.preferHeld()
		}
		s.maxHarm, s.nextHarm = s.nextHarm, 0
	}
}

// preferHeld returns the held node, if that is in a zone that the search chose too, and else the sample.
// On any other node, the default scheduler may be taking the same room.
func (s *search) preferHeld() sets.Set[string] {
	held, ok := s.Topology.Position(s.HeldNode)
	if !ok || !s.Home.Has(held) || s.Harm(held) > s.maxHarm {
		return s.sample
	}
	for name := range s.sample {
		if position, _ := s.Topology.Position(name); s.Topology.Zones().Of[position] == s.Topology.Zones().Of[held] && s.anyFeasible([]int{held}) {
			return sets.New(s.HeldNode)
		}
	}
	return s.sample
}

func (s *search) draw(tier cycle.Tier) {
	var batch []int
	size := s.size
	for position := range s.candidates(tier) {
		if s.WhyWithheld(position) != "" || (s.shareOf(position).softTainted >= s.size && s.SoftTainted(position)) {
			continue
		}
		if harm := s.Harm(position); harm > s.maxHarm {
			s.nextHarm = min(harm, cmp.Or(s.nextHarm, harm))
			continue
		}
		if batch = append(batch, position); len(batch) < size {
			continue
		}
		if s.admit(batch) == 0 {
			size = max(size, min(2*size, maxBatch))
		}
		if batch = batch[:0]; s.open == 0 {
			return
		}
	}
	s.admit(batch)
	for i := range s.shares {
		if share := &s.shares[i]; share.found+share.softTainted > 0 {
			s.close(share)
		}
	}
}

// candidates yields the nodes of a tier whose class is still open. The emptiest come first:
// the resource scores favour those, and a sample would miss a few new ones.
func (s *search) candidates(tier cycle.Tier) iter.Seq[int] {
	emptiest := s.survey(tier)
	return func(yield func(int) bool) {
		s.undrawn = 0
		for _, share := range s.shares {
			s.undrawn += share.undrawn
		}
		draw := func(position int) bool {
			share := s.shareOf(position)
			if share.closed {
				return true
			}
			share.undrawn, s.undrawn = share.undrawn-1, s.undrawn-1
			return yield(position)
		}
		for _, position := range emptiest {
			if !draw(position) {
				return
			}
		}
		for position := range scattered(tier.Parts) {
			if s.undrawn == 0 || (tier.Has(position) && !slices.Contains(emptiest, position) && !draw(position)) {
				return
			}
		}
	}
}

// survey counts a tier's nodes by class, and returns the emptiest.
func (s *search) survey(tier cycle.Tier) (emptiest []int) {
	for i := range s.shares {
		s.shares[i].undrawn = 0
	}
	vitals, bar := s.Vitals(), float32(math.MaxFloat32)
	for _, part := range tier.Parts {
		for _, position := range part {
			share := s.shareOf(position)
			if share.closed || !tier.Has(position) {
				continue
			}
			if share.undrawn++; vitals[position].Load >= bar || !s.Admits(position) {
				continue
			}
			place, _ := slices.BinarySearchFunc(emptiest, vitals[position].Load, func(other int, load float32) int { return cmp.Compare(vitals[other].Load, load) })
			if emptiest = slices.Insert(emptiest, place, position)[:min(len(emptiest)+1, emptiestNodes)]; len(emptiest) == emptiestNodes {
				bar = vitals[emptiest[emptiestNodes-1]].Load
			}
		}
	}
	return emptiest
}

func (s *search) admit(batch []int) (admitted int) {
	s.judge(batch)
	for _, position := range batch {
		share := s.shareOf(position)
		if !s.passed(position) || share.found >= s.size {
			continue
		}
		s.sample.Insert(s.Nodes[position].Node().Name)
		admitted++
		if s.SoftTainted(position) {
			share.softTainted++
		} else {
			share.found++
		}
	}
	for _, position := range batch {
		// Another batch is not worth it for the last few nodes of a share.
		if share := s.shareOf(position); 2*share.found >= s.size || (share.found > 0 && len(s.sample) >= fullSamples*s.size) {
			s.close(share)
		}
	}
	return admitted
}

func (s *search) close(share *share) {
	if !share.closed {
		share.closed = true
		s.open, s.undrawn = s.open-1, s.undrawn-share.undrawn
	}
}

func (s *search) shareOf(position int) *share {
	if s.classOf == nil {
		return &s.shares[0]
	}
	return &s.shares[s.classOf[position]]
}

// scattered yields each node once, from a random start and in long strides,
// so that a sample does not consist of one node pool.
func scattered(parts [][]int) iter.Seq[int] {
	const prime = 1_000_003 // above any node count, so it shares no factor with one
	total := 0
	for _, part := range parts {
		total += len(part)
	}
	at := func(i int) int {
		part := 0
		for ; i >= len(parts[part]); part++ {
			i -= len(parts[part])
		}
		return parts[part][i]
	}
	return func(yield func(int) bool) {
		if total == 0 {
			return
		}
		stride := prime % total
		for i, left := rand.IntN(total), total; left > 0 && yield(at(i)); left-- {
			if i += stride; i >= total {
				i -= total
			}
		}
	}
}
