package plugins_test

import (
	"fmt"
	"math/rand/v2"
	"slices"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	f "github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

const (
	home, away f.Namespace = "home", "away"
	rack                   = "example.org/rack"
	ebsZone                = "topology.ebs.csi.aws.com/zone"
)

// generator makes clusters in which the stock filters have as much as possible to disagree about.
type generator struct {
	*rand.Rand
	nodes []string
	// mild leaves out most of the neighbours' required terms, a hundred of which would refuse every pod.
	mild    bool
	objects []runtime.Object
}

func (g *generator) pick[T any](choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) zone() string { return g.pick("zone-a", "zone-b", "zone-c") }

// generate returns a cluster and, as its last object, the pod to place.
func generate(seed uint64) ([]runtime.Object, *v1.Pod) {
	g := newGenerator(seed)
	for i := range g.pick(2, 4, 6, 9, 14, 120) {
		g.addNode(fmt.Sprint(g.pick("a", "b", "c"), i))
	}
	for i := range g.IntN(14) {
		g.addNeighbour(fmt.Sprint("neighbour-", i))
	}
	pod := g.subject("subject")
	for i := range g.pick(0, 0, 1, 1, 2) {
		g.addVolume(pod, fmt.Sprint("v", i))
	}
	return append(g.objects, pod), pod
}

func newGenerator(seed uint64) *generator {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 1)), objects: f.Classes()}
	for _, ns := range []f.Namespace{home, away} {
		object := ns.Object()
		object.Labels = map[string]string{"team": string(ns)}
		g.objects = append(g.objects, object)
	}
	return g
}

func (g *generator) subject(name string) *v1.Pod {
	pod := home.Pod(name, g.labels(), g.affinity(2), g.spread)
	if g.oneIn(5) {
		pod.Spec.NodeSelector = map[string]string{rack: g.pick("r0", "r1")}
	}
	return pod
}

func (g *generator) addNode(name string) {
	node := f.Node(name, f.CPUs(g.pick[int64](2, 8, 8)), f.NodeLabel(ebsZone, f.ZoneOf(name)))
	if !g.oneIn(5) {
		node.Labels[rack] = g.pick("r0", "r1", "r2")
	}
	if g.oneIn(6) {
		delete(node.Labels, f.Zone)
	}
	if g.oneIn(3) {
		node.Labels[v1.LabelFailureDomainBetaZone] = f.ZoneOf(name)
	}
	if g.oneIn(7) {
		f.Tainted("dedicated", g.pick(v1.TaintEffectNoSchedule, v1.TaintEffectPreferNoSchedule))(node)
	}
	g.nodes, g.objects = append(g.nodes, name), append(g.objects, node)
	if g.oneIn(2) {
		migrated := map[string]string{v1.MigratedPluginsAnnotationKey: "kubernetes.io/aws-ebs"}
		g.objects = append(g.objects, &storagev1.CSINode{Name: name, Annotations: migrated})
	}
}

func (g *generator) addNeighbour(name string) {
	rarity := 5
	if g.mild {
		rarity = 60
	}
	pod := g.pick(home, home, away).Pod(name, g.labels(), g.affinity(rarity), f.On(g.pick(g.nodes...)))
	switch g.IntN(8) {
	case 0:
		pod.DeletionTimestamp = new(metav1.Now())
	case 1:
		pod.Status.NominatedNodeName, pod.Spec.NodeName = pod.Spec.NodeName, ""
	}
	g.objects = append(g.objects, pod)
}

func (g *generator) labels() f.PodOption {
	return f.With(f.Label(f.App, g.pick("db", "db", "web")), f.Label("version", g.pick("1", "2")))
}

func (g *generator) selector() *metav1.LabelSelector {
	expression := func(key string, op metav1.LabelSelectorOperator, values ...string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: op, Values: values}}}
	}
	return g.pick(f.Selects("db"), f.Selects("db"), f.Selects("db"), f.Selects("web"), nil, &metav1.LabelSelector{},
		&metav1.LabelSelector{MatchLabels: map[string]string{f.App: "db", "version": "1"}},
		expression(f.App, metav1.LabelSelectorOpIn, "db", "web"), expression(f.App, metav1.LabelSelectorOpNotIn, "db"), expression("version", metav1.LabelSelectorOpExists))
}

func (g *generator) terms(n int) (terms []v1.PodAffinityTerm) {
	for range n {
		term := v1.PodAffinityTerm{TopologyKey: g.pick(f.Host, f.Host, f.Zone, rack), LabelSelector: g.selector()}
		switch g.IntN(6) {
		case 0:
			term.Namespaces = []string{string(home), string(away)}
		case 1:
			term.NamespaceSelector = g.pick(&metav1.LabelSelector{}, &metav1.LabelSelector{MatchLabels: map[string]string{"team": string(away)}})
		}
		terms = append(terms, term)
	}
	return terms
}

func (g *generator) affinity(rarity int) f.PodOption {
	return func(t *v1.PodTemplateSpec) {
		t.Spec.Affinity = &v1.Affinity{}
		if g.oneIn(rarity) {
			t.Spec.Affinity.PodAntiAffinity = &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: g.terms(1 + g.IntN(2))}
		}
		if g.oneIn(3 * rarity) {
			t.Spec.Affinity.PodAffinity = &v1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: g.terms(1 + g.IntN(2))}
		}
	}
}

func (g *generator) spread(t *v1.PodTemplateSpec) {
	policy := func() *v1.NodeInclusionPolicy {
		return g.pick(nil, new(v1.NodeInclusionPolicyHonor), new(v1.NodeInclusionPolicyIgnore))
	}
	for _, key := range []string{f.Zone, f.Host, rack} {
		if g.oneIn(3) {
			t.Spec.TopologySpreadConstraints = append(t.Spec.TopologySpreadConstraints, v1.TopologySpreadConstraint{
				TopologyKey: key, MaxSkew: g.pick[int32](1, 1, 2), LabelSelector: g.selector(), MatchLabelKeys: g.pick(nil, nil, []string{"version"}),
				WhenUnsatisfiable: g.pick(v1.DoNotSchedule, v1.DoNotSchedule, v1.ScheduleAnyway), MinDomains: g.pick(nil, nil, new(int32(3)), new(int32(5))),
				NodeAffinityPolicy: policy(), NodeTaintsPolicy: policy(),
			})
		}
	}
}

func (g *generator) addVolume(pod *v1.Pod, name string) {
	notIn := f.Where(f.Zone, g.zone())
	notIn[0].MatchExpressions[0].Operator = v1.NodeSelectorOpNotIn
	place := g.pick(nil, notIn, f.Where(f.DriverZone, g.zone()), f.Where(f.Zone, g.zone()), f.Where(v1.LabelFailureDomainBetaZone, g.zone()),
		slices.Concat(f.Where(f.DriverZone, g.zone()), f.Where(rack, "r1")), f.Where(f.Host, "gone", g.pick(g.nodes...)), f.OnNode(g.pick(g.nodes...)))
	claim := pod.Name + "-" + name
	volume := home.Reserved(claim, f.Zonal, place)
	if g.oneIn(4) {
		volume.Labels = map[string]string{g.pick(f.Zone, v1.LabelFailureDomainBetaZone): g.pick(g.zone(), g.zone()+"__"+g.zone(), "__")}
	}
	if g.oneIn(4) {
		volume.Spec.PersistentVolumeSource = v1.PersistentVolumeSource{AWSElasticBlockStore: &v1.AWSElasticBlockStoreVolumeSource{VolumeID: "vol-1"}}
	}
	source, options := v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}, []f.Meta(nil)
	if g.oneIn(5) {
		pod.UID = "Pod-subject"
		source, options = v1.VolumeSource{Ephemeral: &v1.EphemeralVolumeSource{}}, append(options, f.ControlledBy("v1", "Pod", pod.Name))
	}
	pod.Spec.Volumes = append(pod.Spec.Volumes, v1.Volume{Name: name, VolumeSource: source})
	if g.oneIn(6) {
		g.objects = append(g.objects, home.Claim(claim, f.Zonal, options...))
	} else {
		g.objects = append(g.objects, home.Bind(volume, options...)...)
	}
}
