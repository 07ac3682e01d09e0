package search

import (
	"hash/maphash"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// class is a hash of all that a pod's preferences can tell about a node.
type class uint64

// classifier keeps its buffers from one cycle to the next.
type classifier struct {
	classes []class
	// affinities holds every node's score for recent preferred node affinities, as of topology.
	affinities map[affinityKey][]class
	topology   *reach.Topology
}

// affinityKey holds the encoded terms of each precedence.
type affinityKey [2]string

const (
	rememberedAffinities = 64
	// An image is rare if no more than one node in so many has it.
	rareImage = 8
)

var seed = maphash.MakeSeed()

// classify returns each node's class, or nil if the pod has no preferences.
func (c *classifier) classify(cy *cycle.Cycle) []class {
	classifyByImages(cy)
	byAffinity := c.byNodeAffinity(cy)
	if byAffinity == nil && !slices.ContainsFunc(cy.ScoreClasses, func(by cycle.ScoreClass) bool { return len(by.Weights) > 0 }) {
		return nil
	}
	c.classes = slices.Grow(c.classes[:0], len(cy.Nodes))[:len(cy.Nodes)]
	clear(c.classes)
	copy(c.classes, byAffinity)
	for i, by := range cy.ScoreClasses {
		salt := class(maphash.Comparable(seed, i) | 1)
		for domain, weight := range by.Weights {
			for _, position := range by.Nodes(domain) {
				c.classes[position] += class(weight) * salt
			}
		}
	}
	return c.classes
}

func (c *classifier) byNodeAffinity(cy *cycle.Cycle) []class {
	split := cy.NodeTerms()
	if len(split[cycle.AboveEvenness])+len(split[cycle.BelowEvenness]) == 0 {
		return nil
	}
	if c.topology != cy.Topology || len(c.affinities) >= rememberedAffinities {
		c.topology, c.affinities = cy.Topology, map[affinityKey][]class{}
	}
	var key affinityKey
	for precedence, terms := range split {
		encoded, _ := (&v1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: terms}).Marshal() // cannot fail: the message holds only strings and numbers
		key[precedence] = string(encoded)
	}
	scores, ok := c.affinities[key]
	if ok {
		return scores
	}
	scores = make([]class, cy.Topology.Len())
	for _, terms := range split {
		parsed, err := nodeaffinity.NewPreferredSchedulingTerms(terms)
		if err != nil {
			return nil // scoring reports it
		}
		for position := range scores {
			scores[position] = scores[position]<<32 + class(parsed.Score(cy.Topology.Node(position)))
		}
	}
	c.affinities[key] = scores
	return scores
}

// classifyByImages sets apart the nodes that have a rare image of the pod's. A sample finds a common one by itself.
func classifyByImages(cy *cycle.Cycle) {
	if len(cy.Nodes) <= SmallCluster {
		return
	}
	var weights map[int]int
	for container := range podutil.ContainerIter(&cy.Pod.Spec, podutil.InitContainers|podutil.Containers) {
		nodes := cy.NodesWithImage(container.Image)
		if len(nodes) == 0 || len(nodes) > len(cy.Nodes)/rareImage {
			continue
		}
		if weights == nil {
			weights = cy.ClassifyBy(nil)
		}
		for position := range nodes {
			weights[position] = 1
		}
	}
}

// distinct returns the classes of the given nodes, some more than once.
func distinct(classOf []class, positions []int) []class {
	if classOf == nil {
		return []class{0}
	}
	const recent = 8
	var found []class
	for _, position := range positions {
		if !slices.Contains(found[max(0, len(found)-recent):], classOf[position]) {
			found = append(found, classOf[position])
		}
	}
	return found
}
