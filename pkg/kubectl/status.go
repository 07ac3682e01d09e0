package kubectl

import (
	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl/status"
)

func newStatus(s *session) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:               "status",
		Short:             "Show what is down or at risk, worst first, and each group's members by zone",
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
			r, err := status.Status(cmd.Context(), box, namespace, all, s.progress)
			if err != nil {
				return err
			}
			return s.print(r)
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "list and advise on every finding and group, and not only the worst")
	return cmd
}
