package kubectl

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	v1 "k8s.io/api/core/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl/runbook"
)

func newRebalance(s *session) *cobra.Command {
	var request runbook.Request
	checks := []string{"check", "check-health", "check-way-back"}
	cmd := &cobra.Command{
		Use:               "rebalance [GROUP]",
		Short:             "Print the fewest steps that even a group out, without taking them",
		Example:           "  kubectl zonal rebalance\n  kubectl zonal rebalance statefulset/db\n  kubectl zonal rebalance --member db-2",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if given(cmd, checks...) != nil && (request.Member == "" || !request.Check.IsSet()) {
				return errors.New("a check needs --member and the value from a printed step")
			}
			if request.Namespace, err = s.namespace(); err != nil {
				return err
			}
			request.Group, request.Member = strings.Join(args, ""), strings.TrimPrefix(request.Member, "pod/")
			// Credentials stay out of what is printed.
			request.ClusterFlags = given(cmd, "kubeconfig", "context", "cluster", "user", "server", "as", "as-group")
			request.SchedulerFlags = given(cmd, "zone-keys", "instance-labels", "group-labels", "enforce-spread-on-return")
			box, err := s.load(cmd, func(pod *v1.Pod) bool { return within(request.Namespace, pod) })
			if err != nil {
				return err
			}
			r, err := runbook.Rebalance(cmd.Context(), box, request, s.progress)
			if err != nil {
				return err
			}
			return s.print(r)
		},
	}
	cmd.Flags().StringVar(&request.Member, "member", "", "plan for this pod only, which may be one whose volume is lost")
	cmd.Flags().StringVar(&request.Check.Step, "check", "", "exit 0 only if the member's step with this ID is still right")
	cmd.Flags().BoolVar(&request.Check.Health, "check-health", false, "exit 0 only if the member's group is whole")
	cmd.Flags().StringSliceVar(&request.Check.WayBack, "check-way-back", nil, "exit 0 only if the member can safely go back to these volumes")
	cmd.MarkFlagsMutuallyExclusive(checks...)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("member", s.completeNames("pods", "")))
	return cmd
}

// given returns those of some flags that the command line sets, as words that set them again.
func given(cmd *cobra.Command, names ...string) (words []string) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for i := 0; slices.Contains(names, flag.Name) && i < len(values); i++ {
			words = append(words, "--"+flag.Name+"="+values[i])
		}
	})
	return words
}
