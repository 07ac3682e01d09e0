//go:build linux

package perf

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"path"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

var (
	clustersFlag = flag.Uint64("clusters", 20, "the number of clusters for BenchmarkRandom")
	seedFlag     = flag.Uint64("seed", 1, "BenchmarkRandom's first seed")
)

// BenchmarkRandom looks for cliffs: it times stock and us on generated clusters. Each name has the seed and what was drawn.
func BenchmarkRandom(b *testing.B) {
	for seed := *seedFlag; seed < *seedFlag+*clustersFlag; seed++ {
		d := &dice{Rand: rand.New(rand.NewPCG(seed, 1)), drawn: []string{fmt.Sprint(seed)}}
		s := d.scene()
		b.Run(strings.Join(d.drawn, ","), func(b *testing.B) { compare(b, s) })
	}
}

type dice struct {
	*rand.Rand
	drawn []string
}

func (d *dice) pick[T int | string](choices ...T) T { return choices[d.IntN(len(choices))] }

// has draws whether the scene has a trait.
func (d *dice) has(trait string, oneIn int) bool {
	if d.IntN(oneIn) > 0 {
		return false
	}
	d.drawn = append(d.drawn, trait)
	return true
}

func (d *dice) scene() *scene {
	s, h := newScene(5000, d.nodeTraits()...), d.herd()
	switch {
	case d.has("full", 4):
		s.filled(4, f.CPU("8"))
		if d.has("budgets", 3) {
			underABudget(s)
		}
	case d.has("neighbours-with-terms", 4):
		s.with(herd{kind: deployment, groups: 1000, size: 10, rules: soft})
	default:
		s.filled(2, f.CPU("100m"))
	}
	return firstCycles(s).with(h)
}

func (d *dice) nodeTraits() (options []f.NodeOption) {
	every := func(n int, option f.NodeOption) {
		made := 0
		options = append(options, func(node *v1.Node) {
			if made++; made%n > 0 {
				option(node)
			}
		})
	}
	if d.has("mostly-tainted", 5) {
		every(50, f.Tainted("example.org/dedicated", v1.TaintEffectNoSchedule))
	}
	if d.has("soft-taints", 8) {
		every(100, f.Tainted("example.org/draining", v1.TaintEffectPreferNoSchedule))
	}
	if d.has("zone-capacity", 8) {
		options = append(options, f.NodeLabel(names.ZonePodCapacityLabel, "100000"))
	}
	return options
}

func (d *dice) herd() herd {
	const timed = 61
	h := herd{kind: d.pick(deployment, job, bare, statefulSet, statefulSet, statefulSet), size: d.pick(3, 30, 300, 3000), timed: timed, stride: d.pick(1, 7)}
	h.groups, d.drawn = max(1, 2*timed/h.size), append(d.drawn, fmt.Sprint(h.kind, "-of-", h.size))
	switch {
	case h.kind != statefulSet:
	case d.has("local", 4):
		h.disks = BoundLocal
	case d.has("new-volumes", 3):
		h.disks, h.away = ToProvision, d.has("away", 4)
	case d.has("zonal", 1):
		h.disks, h.away = BoundZonal, d.has("away", 3)
	}
	var rules []func(app string) f.PodOption
	may := func(trait string, oneIn int, rule func(app string) f.PodOption) {
		if d.has(trait, oneIn) {
			rules = append(rules, rule)
		}
	}
	same := func(option f.PodOption) func(string) f.PodOption { return func(string) f.PodOption { return option } }
	for _, key := range []string{f.Zone, f.Host, poolLabel} {
		name := path.Base(key)
		may("hard-"+name, 5, func(app string) f.PodOption { return f.Spread(app, key, v1.DoNotSchedule) })
		may("soft-"+name, 7, func(app string) f.PodOption { return f.Spread(app, key, v1.ScheduleAnyway) })
		may("rather-apart-"+name, 8, func(app string) f.PodOption { return f.RatherApart(app, key) })
	}
	may("apart", 3, func(app string) f.PodOption { return f.Apart(app, f.Host) })
	may("beside", 10, func(app string) f.PodOption { return f.Beside(app, f.Zone) })
	may("selector", 5, same(f.NodeSelector(poolLabel, "1")))
	may("preference", 5, same(f.Prefers(f.Where(poolLabel, "2"))))
	may("priority", 2, same(f.PriorityValue(10)))
	may("capped", 8, same(f.With(f.Annotation(names.MaxPerNodeAnnotation, "2"))))
	may("host-port", 10, same(hostPort))
	may("gpu", 15, same(func(t *v1.PodTemplateSpec) {
		t.Spec.Containers[0].Resources.Requests["example.org/gpu"] = resource.MustParse("1")
	}))
	h.rules = func(app string) (options []f.PodOption) {
		for _, rule := range rules {
			options = append(options, rule(app))
		}
		return options
	}
	return h
}
