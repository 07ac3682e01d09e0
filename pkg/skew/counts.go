package skew

import (
	"cmp"
	"math"
	"slices"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/reach"
)

// fewestKept covers the domains that a cycle changes: a node that is tried, and one that a rehearsal has vacated.
const fewestKept = 3

// Counts is how many matching pods each domain holds.
type Counts struct {
	// In is by domain.
	In []int32
	// Missing is the number of domains that are lacking to reach minDomains.
	Missing int

	// fewest are the emptiest of the domains that the constraint counts, in order.
	fewest []int
}

// Change is pods that preemption or a nomination adds to a domain, or takes away.
type Change struct{ Domain, Pods int }

func (c *Constraint) countsOf(in []int32) *Counts {
	counts := &Counts{In: in, Missing: c.DomainsWanted()}
	for domain, count := range in {
		full := len(counts.fewest) == fewestKept
		if full && counts.Missing == 0 && count >= in[counts.fewest[fewestKept-1]] {
			continue
		}
		if count == 0 && !slices.ContainsFunc(c.Domains.Nodes[domain], c.Includes) {
			continue
		}
		if counts.Missing = max(0, counts.Missing-1); !full || count < in[counts.fewest[fewestKept-1]] {
			place, _ := slices.BinarySearchFunc(counts.fewest, count, func(other int, count int32) int { return cmp.Compare(in[other], count) })
			counts.fewest = slices.Insert(counts.fewest, place, domain)[:min(len(counts.fewest)+1, fewestKept)]
		}
	}
	return counts
}

func (c *Counts) after(changes []Change, domain int) (count int) {
	if domain == reach.None {
		return 0
	}
	for _, change := range changes {
		if change.Domain == domain {
			count += change.Pods
		}
	}
	return count + int(c.In[domain])
}

// Lowest returns the count that skew is measured from.
func (c *Counts) Lowest(changes ...Change) int {
	if c.Missing > 0 {
		return 0
	}
	if len(changes) == 0 {
		return int(c.In[c.fewest[0]])
	}
	lowest := math.MaxInt
	for _, domain := range c.fewest {
		lowest = min(lowest, c.after(changes, domain))
	}
	for _, change := range changes {
		lowest = min(lowest, c.after(changes, change.Domain))
	}
	return lowest
}

// Excess returns how many pods a domain has above the lowest count. reach.None stands for a domain without nodes so far.
func (c *Counts) Excess(domain int, changes ...Change) int {
	return c.after(changes, domain) - c.Lowest(changes...)
}
