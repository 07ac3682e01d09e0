// Package app is kube-scheduler's command with our plugins and start-up checks.
package app

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apiserver/pkg/server"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/cli/globalflag"
	"k8s.io/component-base/compatibility"
	"k8s.io/component-base/featuregate"
	"k8s.io/component-base/logs"
	logsapi "k8s.io/component-base/logs/api/v1"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/component-base/term"
	"k8s.io/component-base/version/verflag"
	"k8s.io/klog/v2"
	upstream "k8s.io/kubernetes/cmd/kube-scheduler/app"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"
	"k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	_ "sigs.k8s.io/scheduler-plugins/apis/config/scheme" // the arguments of the plugins below
	"sigs.k8s.io/scheduler-plugins/pkg/coscheduling"
	"sigs.k8s.io/scheduler-plugins/pkg/noderesources"
	"sigs.k8s.io/scheduler-plugins/pkg/podstate"
	"sigs.k8s.io/scheduler-plugins/pkg/preemptiontoleration"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/placeholders"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/plugins"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/version"
)

// NewCommand takes kube-scheduler's flags. Upstream's own command gives no access to the
// Scheduler between its set-up and its start, which is where our search and checks go.
func NewCommand() *cobra.Command {
	opts := options.NewOptions()
	cmd := &cobra.Command{
		Use:               names.Scheduler,
		Long:              "zonal-scheduler is kube-scheduler with plugins that count a replica where its data is.",
		Args:              cobra.NoArgs,
		PersistentPreRunE: func(*cobra.Command, []string) error { return opts.ComponentGlobalsRegistry.Set() },
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flag("version").Value.String() == string(verflag.VersionTrue) {
				_, err := fmt.Fprintln(cmd.OutOrStdout(), names.Scheduler, version.String())
				return err
			}
			verflag.PrintAndExitIfRequested()
			gates := opts.ComponentGlobalsRegistry.FeatureGateFor(compatibility.DefaultKubeComponent)
			if err := logsapi.ValidateAndApply(opts.Logs, gates); err != nil {
				return err
			}
			cliflag.PrintFlags(cmd.Flags())
			return run(server.SetupSignalContext(), opts, gates)
		},
	}
	global := opts.Flags.FlagSet("global")
	verflag.AddFlags(global)
	globalflag.AddGlobalFlags(global, cmd.Name(), logs.SkipLoggingConfigurationFlags())
	for _, flags := range opts.Flags.FlagSets {
		cmd.Flags().AddFlagSet(flags)
	}
	columns, _, _ := term.TerminalSize(cmd.OutOrStdout()) // zero when it is not a terminal
	cliflag.SetUsageAndHelpFunc(cmd, *opts.Flags, columns)
	return cmd
}

func run(ctx context.Context, opts *options.Options, gates featuregate.FeatureGate) error {
	klog.FromContext(ctx).Info("Starting "+names.Scheduler, "version", version.String())
	var suite *plugins.Suite
	config, sched, err := upstream.Setup(ctx, opts,
		func(registry runtime.Registry) error {
			// Setup has loaded the configuration by now.
			suite = plugins.NewSuite(opts.ComponentConfig)
			return registry.Merge(suite.Registry())
		},
		upstream.WithPlugin(coscheduling.Name, coscheduling.New),
		upstream.WithPlugin(noderesources.AllocatableName, noderesources.NewAllocatable),
		upstream.WithPlugin(podstate.Name, podstate.New),
		upstream.WithPlugin(preemptiontoleration.Name, preemptiontoleration.New),
	)
	if err != nil {
		return err
	}
	if err := checkLease(&config.ComponentConfig); err != nil {
		return err
	}
	if err := suite.Install(sched); err != nil {
		return err
	}
	if err := placeholders.Attach(ctx, sched, suite, config.Client, config.InformerFactory); err != nil {
		return err
	}
	if err := saveMemory(config.InformerFactory); err != nil {
		return err
	}
	if err := checkAccess(ctx, config.Client, needsOf(&config.ComponentConfig, sched.Profiles, config.SecureServing != nil)); err != nil {
		return err
	}

	for name, profile := range suite.Profiles {
		legacyregistry.CustomMustRegister(newGroupMetrics(ctx, name, profile, config.InformerFactory))
	}
	gates.(featuregate.MutableFeatureGate).AddMetrics()
	opts.ComponentGlobalsRegistry.AddMetrics()
	return upstream.Run(ctx, config, sched)
}
