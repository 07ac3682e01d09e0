package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"sigs.k8s.io/yaml"

	"github.com/zonal-scheduler/zonal-scheduler/manifests"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
)

// Config is a scheduler's configuration file.
type Config = configv1.KubeSchedulerConfiguration

// Scheduler is a running scheduler.
type Scheduler struct {
	*Process
	url    string
	config *rest.Config
}

// Install applies the shipped manifests, but for the Deployment, which simulated kubelets cannot run.
func (c *Cluster) Install(ctx context.Context) error {
	objects, err := Render(".")
	for _, object := range c.Served(objects) {
		if err == nil && object.GetKind() != "Deployment" {
			err = c.Create(ctx, object)
		}
	}
	return err
}

// Served leaves out the admission policies on an API server that is too old for them.
func (c *Cluster) Served(objects []*unstructured.Unstructured) []*unstructured.Unstructured {
	if c.ServesPolicies() {
		return objects
	}
	return slices.DeleteFunc(objects, func(object *unstructured.Unstructured) bool {
		return strings.HasPrefix(object.GetKind(), "MutatingAdmissionPolicy")
	})
}

// ServesPolicies reports whether MutatingAdmissionPolicy is in v1, as it is from Kubernetes 1.36.
func (c *Cluster) ServesPolicies() bool {
	served, err := c.Client.Discovery().ServerResourcesForGroupVersion("admissionregistration.k8s.io/v1")
	return err == nil && slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Kind == "MutatingAdmissionPolicy" })
}

// AccountKubeconfig returns a kubeconfig for a ServiceAccount in kube-system.
func (c *Cluster) AccountKubeconfig(ctx context.Context, account string) (string, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(7 * 24 * 3600))}}
	reply, err := c.Client.CoreV1().ServiceAccounts(metav1.NamespaceSystem).CreateToken(ctx, account, request, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return c.WriteKubeconfig(account, reply.Status.Token)
}

// ShippedConfig returns the configuration that the manifests install.
func ShippedConfig() *Config {
	config := &Config{}
	if err := yaml.UnmarshalStrict(manifests.SchedulerConfig, config); err != nil {
		panic(err)
	}
	return config
}

// StockConfig returns upstream's defaults for a profile, without leader election.
func StockConfig(profile string) *Config {
	config := &Config{TypeMeta: ShippedConfig().TypeMeta, Profiles: []configv1.KubeSchedulerProfile{{SchedulerName: &profile}}}
	config.LeaderElection.LeaderElect = new(false)
	return config
}

// Ours returns the command that runs zonal-scheduler.
func Ours() []string { return []string{Binary("scheduler")} }

// Stock returns the command that runs the unmodified kube-scheduler.
func Stock() []string { return component("kube-scheduler") }

// Launch starts a scheduler and does not wait for it. It runs as the shipped ServiceAccount unless the configuration has a kubeconfig.
func (c *Cluster) Launch(ctx context.Context, name string, command []string, config *Config) (_ *Scheduler, err error) {
	config = config.DeepCopy()
	if config.ClientConnection.Kubeconfig == "" {
		if config.ClientConnection.Kubeconfig, err = c.AccountKubeconfig(ctx, names.Scheduler); err != nil {
			return nil, err
		}
	}
	kubeconfig, file := config.ClientConnection.Kubeconfig, filepath.Join(c.Dir, name+".yaml")
	text, encodeErr := yaml.Marshal(config)
	ports, portErr := FreePorts(1)
	if err := errors.Join(encodeErr, portErr, os.WriteFile(file, text, 0o600)); err != nil {
		return nil, err
	}
	process, err := c.Run(name, slices.Concat(command, []string{
		"--config", file, "--bind-address=127.0.0.1", "--secure-port", fmt.Sprint(ports[0]),
		"--authentication-kubeconfig", kubeconfig, "--authorization-kubeconfig", kubeconfig,
	})...)
	// The scheduler's certificate is self-signed and exists only in its memory.
	client := &rest.Config{BearerToken: c.Config.BearerToken, Insecure: true, Timeout: time.Minute}
	return &Scheduler{process, fmt.Sprintf("https://127.0.0.1:%d", ports[0]), client}, err
}

// StartScheduler launches a scheduler and waits until it is ready.
func (c *Cluster) StartScheduler(ctx context.Context, name string, command []string, config *Config) (*Scheduler, error) {
	s, err := c.Launch(ctx, name, command, config)
	if err != nil {
		return nil, err
	}
	return s, s.AwaitReady(ctx)
}

// StartOurs installs the manifests and starts one replica.
func (c *Cluster) StartOurs(ctx context.Context) (*Scheduler, error) {
	if err := c.Install(ctx); err != nil {
		return nil, err
	}
	return c.StartScheduler(ctx, "scheduler", Ours(), ShippedConfig())
}

// StartStock starts the stock scheduler for one or more profile names.
func (c *Cluster) StartStock(ctx context.Context, profile string, more ...string) (*Scheduler, error) {
	config := StockConfig(profile)
	for _, name := range more {
		config.Profiles = append(config.Profiles, StockConfig(name).Profiles...)
	}
	config.ClientConnection.Kubeconfig = c.Kubeconfig
	return c.StartScheduler(ctx, "kube-scheduler", Stock(), config)
}

// AwaitReady waits for /readyz.
func (s *Scheduler) AwaitReady(ctx context.Context) error {
	return wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, 3*time.Minute, true, func(context.Context) (bool, error) {
		if s.Exited() {
			return false, fmt.Errorf("the scheduler exited: see %s", s.Log)
		}
		_, err := s.Get("/readyz")
		return err == nil, nil
	})
}

// Get reads one of the scheduler's endpoints as the cluster's administrator.
func (s *Scheduler) Get(path string) (string, error) {
	client, err := rest.HTTPClientFor(s.config)
	if err != nil {
		return "", err
	}
	reply, err := client.Get(s.url + path)
	if err != nil {
		return "", err
	}
	defer func() { _ = reply.Body.Close() }()
	body, err := io.ReadAll(reply.Body)
	if err == nil && reply.StatusCode >= 300 {
		err = fmt.Errorf("%s: %s", path, reply.Status)
	}
	return string(body), err
}
