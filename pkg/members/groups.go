package members

import (
	"slices"
	"strings"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
)

// The labels by which charts name a release.
const (
	appNameLabel     = "app.kubernetes.io/name"
	appInstanceLabel = "app.kubernetes.io/instance"
)

// labelSources returns the labels that speak for a member, best first.
func (x *Index) labelSources(r *record, m *Member) []map[string]string {
	sources := make([]map[string]string, 0, 2+len(m.Claims))
	if pod := m.Pod(); pod != nil {
		sources = append(sources, pod.Labels)
	}
	switch {
	case m.Set != nil:
		sources = append(sources, m.Set.Spec.Template.Labels)
	case r.last != nil:
		sources = append(sources, r.last.Labels)
	case x.samples[m.Workload] != nil:
		sources = append(sources, x.samples[m.Workload].Labels)
	}
	for _, claim := range m.Claims {
		sources = append(sources, claim.Labels)
	}
	return sources
}

// labelledGroup returns the group that our label or a known operator's labels name, or zero.
// An operator's group has its set's last key as its kind, and the values as its name.
func (x *Index) labelledGroup(namespace string, sources ...map[string]string) Ref {
	if name := valuesOf(sources, names.GroupLabel); name != "" {
		return Ref{namespace, KindLabel, name}
	}
	for _, keys := range x.settings.GroupLabels {
		if name := valuesOf(sources, keys...); name != "" {
			return Ref{namespace, keys[len(keys)-1], name}
		}
	}
	return Ref{}
}

func familyOf(m *Member, sources []map[string]string) Ref {
	if m.Set != nil {
		if owner := ownerOf(m.Set); owner.Name != "" {
			return owner
		}
	}
	if name := valuesOf(sources, appNameLabel, appInstanceLabel); name != "" {
		return Ref{m.Group.Namespace, appInstanceLabel, name}
	}
	return Ref{}
}

// valuesOf joins the values from the first source that has all of the keys.
func valuesOf(sources []map[string]string, keys ...string) string {
	for _, source := range sources {
		if slices.ContainsFunc(keys, func(key string) bool { return source[key] == "" }) {
			continue
		}
		values := make([]string, len(keys))
		for i, key := range keys {
			values[i] = source[key]
		}
		return strings.Join(values, "/")
	}
	return ""
}
