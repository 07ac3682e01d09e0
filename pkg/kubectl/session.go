package kubectl

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/cli-runtime/pkg/printers"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/yaml"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/config"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl/report"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/kubectl/source"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

// session is the flags that all commands share, and what follows from them.
type session struct {
	genericiooptions.IOStreams
	kube          *genericclioptions.ConfigFlags
	files         []string
	output        string
	allNamespaces bool
	settings      *config.Settings
	groupLabels   []string
	lastShown     time.Time
	// evictions is whether the command evicts pods, and gap what the files are known to lack for it.
	evictions bool
	gap       *source.Gap
}

// namespace is empty for all of them.
func (s *session) namespace() (string, error) {
	switch {
	case s.allNamespaces:
		return metav1.NamespaceAll, nil
	case len(s.files) > 0:
		return *s.kube.Namespace, nil
	}
	namespace, _, err := s.kube.ToRawKubeConfigLoader().Namespace()
	return namespace, err
}

func within(namespace string, pod *v1.Pod) bool { return namespace == "" || pod.Namespace == namespace }

// load reads the cluster into a sandbox.
func (s *session) load(cmd *cobra.Command, matters func(*v1.Pod) bool) (*sandbox.Sandbox, error) {
	s.evictions = cmd.Flags().Changed("drain") || cmd.Flags().Changed("upgrade")
	objects, err := s.read(cmd.Context(), cmd.Name() == "simulate", matters)
	if err != nil {
		return nil, err
	}
	return s.sandbox(cmd.Context(), objects)
}

// read returns the cluster's objects. A dump must have all that the pods that matter depend on.
func (s *session) read(ctx context.Context, simulation bool, matters func(*v1.Pod) bool) ([]sandbox.Object, error) {
	if s.output != "" && s.output != "json" && s.output != "yaml" {
		return nil, fmt.Errorf("--output %q: use json or yaml", s.output)
	}
	if len(s.settings.ZoneKeys) == 0 {
		return nil, errors.New("--zone-keys: name at least one label")
	}
	s.show("Reading...")
	if len(s.files) == 0 {
		rest, err := s.kube.ToRESTConfig()
		if err != nil {
			return nil, err
		}
		return source.Live(ctx, rest, simulation)
	}
	dump, err := source.Files(s.files, s.In, cmp.Or(*s.kube.Namespace, metav1.NamespaceDefault))
	if err != nil {
		return nil, err
	}
	if dump.Skipped == 1 {
		s.tell("skipped 1 file that is not Kubernetes objects")
	} else if dump.Skipped > 1 {
		s.tell(fmt.Sprintf("skipped %d files that are not Kubernetes objects", dump.Skipped))
	}
	if err := dump.CheckComplete(!simulation, matters); err != nil {
		return nil, fmt.Errorf("%s: %w", source.DisplayName(s.files...), err)
	}
	s.gap = dump.Gap(*s.kube.Namespace, simulation, s.evictions)
	return dump.Objects, nil
}

func (s *session) sandbox(ctx context.Context, objects []sandbox.Object) (*sandbox.Sandbox, error) {
	s.show(fmt.Sprintf("Indexing %d objects...", len(objects)))
	warned := false
	for _, object := range objects {
		// Left in, they would read as missing claims.
		if pod, ok := object.(*v1.Pod); ok && len(pod.Spec.ResourceClaims) > 0 {
			if pod.Spec.ResourceClaims = nil; !warned {
				s.tell("warning: pods' resourceClaims (devices) are not checked")
				warned = true
			}
		}
	}
	if s.groupLabels != nil {
		s.settings.GroupLabels = nil
		for _, keys := range s.groupLabels {
			s.settings.GroupLabels = append(s.settings.GroupLabels, strings.Split(keys, ","))
		}
	}
	return sandbox.New(ctx, objects, sandbox.Options{Settings: s.settings})
}

// tell writes a line that is no part of the answer.
func (s *session) tell(text string) {
	s.show("")
	_, _ = fmt.Fprintln(s.ErrOut, report.Inert(text))
}

// show replaces the line of progress, on a terminal only.
func (s *session) show(text string) {
	if printers.IsTerminal(s.ErrOut) {
		_, _ = fmt.Fprint(s.ErrOut, "\r\x1b[K", text)
	}
}

func (s *session) progress(done, all int) {
	if time.Since(s.lastShown) > 200*time.Millisecond {
		s.lastShown = time.Now()
		s.show(fmt.Sprintf("Examining %d of %d...", done+1, all))
	}
}

type answer interface {
	Print(*report.Page)
	HasFindings() bool
}

func (s *session) print(a answer) (err error) {
	s.show("")
	var text []byte
	switch s.output {
	case "json":
		text, err = json.MarshalIndent(a, "", "  ")
		text = append(text, '\n')
	case "yaml":
		text, err = yaml.Marshal(a)
	default:
		page := &report.Page{Colour: printers.AllowsColorOutput(s.Out)}
		a.Print(page)
		text = []byte(page.String())
	}
	if err == nil {
		_, err = s.Out.Write(text)
	}
	switch {
	case err != nil:
		return err
	case s.gap != nil && s.gap.Decisive && !a.HasFindings():
		return errors.New("this is no all-clear: " + s.gap.Text)
	case s.gap != nil:
		s.tell("warning: " + s.gap.Text)
	}
	if a.HasFindings() {
		return errFindings
	}
	return nil
}

// completeNames offers the names of a core resource from the live cluster. Only pods are namespaced.
func (s *session) completeNames(resource, fieldSelector string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) (names []string, directive cobra.ShellCompDirective) {
		rest, err := s.kube.ToRESTConfig()
		if err != nil || len(s.files) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		namespace := metav1.NamespaceAll
		if resource == "pods" {
			namespace, _ = s.namespace() // the configuration has just been read
		}
		client, err := metadata.NewForConfig(rest)
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		list, err := client.Resource(v1.SchemeGroupVersion.WithResource(resource)).Namespace(namespace).List(cmd.Context(), metav1.ListOptions{FieldSelector: fieldSelector})
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		for _, item := range list.Items {
			names = append(names, item.Name)
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}
