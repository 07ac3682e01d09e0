package kubectl

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl/explain"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl/simulate"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl/source"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl/status"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

func within(namespace string, pod *v1.Pod) bool { return namespace == "" || pod.Namespace == namespace }

// load reads the cluster into a sandbox.
func (s *session) load(cmd *cobra.Command, matters func(*v1.Pod) bool) (*sandbox.Sandbox, error) {
	objects, err := s.read(cmd.Context(), cmd.Name() == "simulate", matters)
	if err != nil {
		return nil, err
	}
	return s.sandbox(cmd.Context(), objects)
}

func newExplain(s *session) *cobra.Command {
	return &cobra.Command{
		Use:               "explain [POD]",
		Short:             "Say why a pod, or every Pending pod, has no node",
		Example:           "  kubectl zonal explain db-1\n  kubectl zonal explain -A -o json",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: s.completeNames("pods", "status.phase=Pending"),
		RunE: func(cmd *cobra.Command, args []string) error {
			namespace, err := s.namespace()
			if err != nil {
				return err
			}
			asked := func(pod *v1.Pod) bool {
				if len(args) > 0 {
					return within(namespace, pod) && pod.Name == strings.TrimPrefix(args[0], "pod/")
				}
				return within(namespace, pod) && pod.Spec.NodeName == "" && pod.DeletionTimestamp == nil && pod.Namespace != names.PlaceholderNamespace
			}
			box, err := s.load(cmd, asked)
			if err != nil {
				return err
			}
			pods, _ := box.Informers.Core().V1().Pods().Lister().List(labels.Everything()) // listing a store cannot fail
			if pods = slices.DeleteFunc(pods, func(pod *v1.Pod) bool { return !asked(pod) }); len(args) > 0 && len(pods) == 0 {
				return fmt.Errorf("pod %q is not found in %s, or has finished", args[0], cmp.Or(namespace, "any namespace"))
			}
			r, err := explain.Explain(cmd.Context(), box, pods, s.progress)
			if err != nil {
				return err
			}
			return s.print(r)
		},
	}
}

func newStatus(s *session) *cobra.Command {
	return &cobra.Command{
		Use:               "status",
		Short:             "Show each group's members by zone, and what is at risk",
		Example:           "  kubectl zonal status -A\n  kubectl zonal status -f cluster.json",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			namespace, err := s.namespace()
			if err != nil {
				return err
			}
			box, err := s.load(cmd, func(pod *v1.Pod) bool { return within(namespace, pod) })
			if err != nil {
				return err
			}
			r, err := status.Status(cmd.Context(), box, namespace, s.progress)
			if err != nil {
				return err
			}
			return s.print(r)
		},
	}
}

func newSimulate(s *session) *cobra.Command {
	var change simulate.Change
	var scales, manifests []string
	cmd := &cobra.Command{
		Use:               "simulate",
		Short:             "Show what a change would do, without making it",
		Example:           "  kubectl zonal simulate --lose-zone eu-west-1a\n  kubectl zonal simulate --drain node-7\n  kubectl zonal simulate --scale sts/db=5\n  kubectl zonal simulate --apply db.yaml",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			err := s.completeChange(&change, scales, manifests)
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
	cmd.MarkFlagsOneRequired("lose-zone", "drain", "scale", "apply")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("drain", s.completeNames("nodes", "")))
	return cmd
}

func (s *session) completeChange(change *simulate.Change, scales, manifests []string) error {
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
	change.Apply, err = source.Manifests(manifests, s.In, cmp.Or(namespace, metav1.NamespaceDefault))
	if err == nil && len(manifests) > 0 && !simulate.CanApply(change.Apply) {
		err = fmt.Errorf("%s: nothing here can be simulated; --apply takes StatefulSets, Deployments, Pods, Nodes and storage objects", source.DisplayName(manifests...))
	}
	return err
}
