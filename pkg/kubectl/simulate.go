package kubectl

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl/simulate"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl/source"
)

func newSimulate(s *session) *cobra.Command {
	var change simulate.Change
	var scales, manifests, pools []string
	cmd := &cobra.Command{
		Use:               "simulate",
		Short:             "Show what a change would do, without making it",
		Example:           "  kubectl zonal simulate --lose-zone eu-west-1a\n  kubectl zonal simulate --drain node-7\n  kubectl zonal simulate --scale sts/db=5\n  kubectl zonal simulate --apply db.yaml\n  kubectl zonal simulate --upgrade pool=db",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			err := s.completeChange(&change, scales, manifests, pools)
			if err != nil {
				return err
			}
			box, err := s.load(cmd, func(*v1.Pod) bool { return true })
			if err != nil {
				return err
			}
			r, err := simulate.Simulate(cmd.Context(), box, change, s.progress)
			if err != nil {
				return err
			}
			return s.print(r)
		},
	}
	cmd.Flags().StringArrayVar(&change.LoseZones, "lose-zone", nil, "delete this zone's nodes")
	cmd.Flags().StringArrayVar(&change.Drain, "drain", nil, "cordon this node and evict its pods")
	cmd.Flags().StringArrayVar(&scales, "scale", nil, "set replicas, as in sts/db=5 or deploy/web=10")
	cmd.Flags().StringArrayVar(&manifests, "apply", nil, "create or update the objects in this file or folder, or - for stdin")
	cmd.Flags().StringArrayVar(&pools, "upgrade", nil, "drain and replace, in turn, the nodes that match this label `selector`")
	cmd.MarkFlagsOneRequired("lose-zone", "drain", "scale", "apply", "upgrade")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("drain", s.completeNames("nodes", "")))
	return cmd
}

func (s *session) completeChange(change *simulate.Change, scales, manifests, pools []string) (err error) {
	if len(pools) > 1 {
		return errors.New(`--upgrade can be given once; select several pools as in "pool in (db,web)"`)
	}
	if len(pools) == 1 {
		if change.Upgrade, err = simulate.ParseUpgrade(pools[0]); err != nil {
			return err
		}
	}
	namespace, err := s.namespace()
	if err != nil {
		return err
	}
	for _, text := range scales {
		scale, err := simulate.ParseScale(text, namespace)
		if err != nil {
			return err
		}
		change.Scale = append(change.Scale, scale)
	}
	if slices.Contains(manifests, "-") && slices.Contains(s.files, "-") {
		return errors.New("-f and --apply cannot both read standard input")
	}
	read, err := source.Manifests(manifests, s.In, cmp.Or(namespace, metav1.NamespaceDefault))
	if err != nil {
		return err
	}
	if change.Apply, change.UnknownFields = read.Objects, read.UnknownFields; len(manifests) > 0 && !simulate.CanApply(change.Apply) {
		err = fmt.Errorf("%s: nothing here can be simulated; --apply takes StatefulSets, Deployments, Pods, Nodes and storage objects", source.DisplayName(manifests...))
	}
	return err
}
