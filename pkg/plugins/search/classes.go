package search

import (
	"math/rand/v2"

	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/catalog"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// An image is rare if no more than one node in so many has it.
const rareImage = 8

// classifier keeps its buffers from one cycle to the next.
type classifier struct {
	// hashes holds all that a pod's preferences can tell about each node.
	hashes, scratch []uint64
	classes         []int32
}

// classify numbers the classes of the home's nodes, and returns each node's. That is nil if the pod has no preferences.
func (c *classifier) classify(cy *cycle.Cycle) (classOf []int32, classes int) {
	classifyByImages(cy)
	split := cy.NodeTerms()
	if len(cy.ScoreClasses)+len(split[cycle.AboveEvenness])+len(split[cycle.BelowEvenness]) == 0 {
		return nil, 1
	}
	hashes := cleared(&c.hashes, len(cy.Nodes))
	c.byNodeAffinity(cy, split)
	for _, by := range cy.ScoreClasses {
		salt := rand.Uint64() | 1
		for _, position := range cy.Home.Nodes {
			domain := position
			if by.Domains != nil {
				domain = by.Domains.Of[position]
			}
			if domain != reach.None {
				hashes[position] += uint64(by.Weights[domain]) * salt
			}
		}
	}
	classOf = cleared(&c.classes, len(cy.Nodes))
	var numbers catalog.Table[uint64, int32]
	for _, position := range cy.Home.Nodes {
		number := numbers.Edit(hashes[position])
		if *number == 0 {
			*number = int32(len(numbers.Keys))
		}
		classOf[position] = *number - 1
	}
	return classOf, len(numbers.Keys)
}

func (c *classifier) byNodeAffinity(cy *cycle.Cycle, split [2][]v1.PreferredSchedulingTerm) {
	var parsed []*nodeaffinity.PreferredSchedulingTerms
	var all []v1.NodeSelectorTerm
	for _, terms := range split {
		// Scoring reports terms that cannot be parsed.
		if valid, err := nodeaffinity.NewPreferredSchedulingTerms(terms); err == nil {
			parsed = append(parsed, valid)
		}
		for _, term := range terms {
			all = append(all, term.Preference)
		}
	}
	if all == nil {
		return
	}
	cy.Topology.ByRequirements(all, cleared(&c.scratch, len(cy.Nodes)), c.hashes, func(node *v1.Node) (scores uint64) {
		for _, terms := range parsed {
			scores = scores<<32 + uint64(terms.Score(node))
		}
		return scores
	})
}

// classifyByImages sets apart the nodes that have a rare image of the pod's. A sample finds a common one by itself.
func classifyByImages(cy *cycle.Cycle) {
	if len(cy.Nodes) <= SmallCluster {
		return
	}
	var weights []int32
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
