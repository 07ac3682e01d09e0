package kubectl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl/explain"
)

func newExplain(s *session) *cobra.Command {
	return &cobra.Command{
		Use:               "explain [POD]",
		Short:             "Say why a pod, or every Pending pod, has no node, or is stuck Terminating",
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
			stuck := func(pod *v1.Pod) bool {
				return len(args) == 0 && within(namespace, pod) && explain.Stuck(box, pod, time.Now()) != nil
			}
			if pods = slices.DeleteFunc(pods, func(pod *v1.Pod) bool { return !asked(pod) && !stuck(pod) }); len(args) > 0 && len(pods) == 0 {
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
