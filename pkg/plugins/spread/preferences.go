package spread

import (
	"context"

	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"
	stock "k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins/cycle"
)

// nodePreferences scores preferred node affinity as the NodeAffinity plugin does, one precedence at a time.
func nodePreferences(c *cycle.Cycle) (preferences []cycle.Preference) {
	for precedence, terms := range c.NodeTerms() {
		if len(terms) == 0 {
			continue
		}
		preferences = append(preferences, cycle.Preference{Plugin: stock.NodeAffinity, Precedence: cycle.Precedence(precedence),
			Score: func(_ context.Context, nodes []fwk.NodeInfo) (fwk.NodeScoreList, *fwk.Status) {
				parsed, err := nodeaffinity.NewPreferredSchedulingTerms(terms)
				if err != nil {
					return nil, fwk.AsStatus(err)
				}
				scores := make(fwk.NodeScoreList, len(nodes))
				for i, node := range nodes {
					scores[i].Score = parsed.Score(node.Node())
				}
				return scores, helper.DefaultNormalizeScore(fwk.MaxScore, false, scores)
			}})
	}
	return preferences
}
