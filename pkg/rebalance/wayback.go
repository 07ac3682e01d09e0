package rebalance

import (
	"context"
	"errors"
	"fmt"

	v1 "k8s.io/api/core/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/quorum"
)

// WayBack says why a rebuilt member should not be taken back to its old volumes now, or returns "".
func (p *Planner) WayBack(ctx context.Context, group quorum.Group, m quorum.Member, volumes []string) (obstacle string, err error) {
	// A member that is down already can be restarted at no cost to the others.
	if obstacle = p.unhealthy(group, ""); obstacle != "" && m.Health == quorum.Ready {
		return obstacle, nil
	}
	if m.Pod() == nil {
		return "", nil
	}
	r := &rehearsal{Planner: p, ctx: ctx, group: group}
	_, obstacle, err = r.whatIf(func() ([]Step, string, error) {
		obstacle, err := r.goBack(m, volumes)
		return nil, obstacle, err
	})
	return obstacle, err
}

func (r *rehearsal) goBack(m quorum.Member, volumes []string) (string, error) {
	for _, name := range volumes {
		volume, err := r.box.Informers.Core().V1().PersistentVolumes().Lister().Get(name)
		if err != nil || volume.Spec.ClaimRef == nil || volume.Status.Phase != v1.VolumeReleased {
			return fmt.Sprintf("volume %s is not Released: it is in use, or gone", name), nil //nolint:nilerr // that is the answer
		}
		volume = volume.DeepCopy()
		volume.Spec.ClaimRef.UID, volume.Status.Phase = "", v1.VolumeAvailable
		if claim := r.box.Claim(m.Group.Namespace, volume.Spec.ClaimRef.Name); claim != nil {
			if obstacle := r.protected(m, claim); obstacle != "" {
				return obstacle, nil
			}
			err = r.box.Remove(claim)
		}
		if err := errors.Join(err, r.box.Put(r.ctx, volume)); err != nil {
			return "", err
		}
	}
	pod, obstacle, err := r.remake(m, nil)
	if err != nil || obstacle != "" {
		return obstacle, err
	}
	placement, err := r.box.Place(r.ctx, pod)
	if err != nil || placement.Node != nil {
		return "", err
	}
	return m.Name + " would stay Pending: " + placement.Diagnose(r.ctx).Facts(), nil
}
