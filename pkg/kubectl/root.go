// Package kubectl is the command line of kubectl zonal.
package kubectl

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/klog/v2"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/config"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl/report"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/version"
)

// Exit codes.
const (
	ExitFine     = 0
	ExitFindings = 1
	ExitError    = 2
)

var errFindings = errors.New("there are findings")

// Run takes the program's name and its arguments, and returns the exit code.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	klog.SetLogger(logr.Discard())
	paceGC()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := &session{IOStreams: streams, kube: genericclioptions.NewConfigFlags(false), settings: config.DefaultSettings()}
	root := newRoot(s)
	// kubectl completes a plugin's arguments by running a program of this name, which can be a link to this one.
	if strings.HasPrefix(filepath.Base(args[0]), "kubectl_complete-") {
		args = append([]string{args[0], cobra.ShellCompRequestCmd}, args[1:]...)
	}
	root.SetArgs(args[1:])
	switch err := root.ExecuteContext(ctx); {
	case err == nil:
		return ExitFine
	case errors.Is(err, errFindings):
		return ExitFindings
	default:
		s.show("")
		_, _ = fmt.Fprintln(streams.ErrOut, "error:", report.Inert(err.Error()))
		return ExitError
	}
}

func newRoot(s *session) *cobra.Command {
	root := &cobra.Command{
		Use:   "kubectl-zonal",
		Short: "Explain and predict where pods go, for any scheduler",
		Long: "Explain and predict where pods go, for any scheduler. It reads a live cluster or files, and changes nothing.\n\n" +
			"Exit codes: 0 all is fine, 1 there are findings, 2 an error.",
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl zonal"},
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(s.In)
	root.SetOut(s.Out)
	root.SetErr(s.ErrOut)
	flags := root.PersistentFlags()
	flags.StringArrayVarP(&s.files, "filename", "f", nil, "read this file or folder, or - for stdin, instead of a cluster; may be repeated")
	flags.StringVarP(&s.output, "output", "o", "", "json or yaml")
	flags.BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "look at all namespaces; the default with -f")
	flags.StringSliceVar(&s.settings.ZoneKeys, "zone-keys", s.settings.ZoneKeys, "the scheduler's zoneKeys argument")
	flags.StringSliceVar(&s.settings.InstanceLabels, "instance-labels", s.settings.InstanceLabels, "the scheduler's instanceLabels argument")
	flags.StringArrayVar(&s.groupLabels, "group-labels", nil, "one set of the scheduler's groupLabels argument, separated by commas; may be repeated")
	flags.BoolVar(&s.settings.EnforceSpreadOnReturn, "enforce-spread-on-return", false, "the scheduler's enforceSpreadOnReturn argument")
	s.kube.AddFlags(flags)
	root.AddCommand(newExplain(s), newStatus(s), newRebalance(s), newSimulate(s))
	cobra.CheckErr(errors.Join(
		root.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"json", "yaml"}, cobra.ShellCompDirectiveNoFileComp)),
		root.RegisterFlagCompletionFunc("namespace", s.completeNames("namespaces", "")),
	))
	return root
}
