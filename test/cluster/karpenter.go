package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
)

// NodePool says what Karpenter may buy: nodes of four CPUs.
type NodePool struct {
	Zones []string
	// Consolidates has it remove the nodes that it thinks are not needed, after a few seconds.
	Consolidates bool
}

// StartKarpenter runs the real Karpenter with its kwok provider, which makes Node objects and no machines.
// "make test-tools" builds it.
func (c *Cluster) StartKarpenter(ctx context.Context, pool NodePool) error {
	if err := c.defineKarpenter(ctx); err != nil {
		return err
	}
	zones, _ := json.Marshal(pool.Zones) // cannot fail: they are strings
	consolidateAfter := "Never"
	if pool.Consolidates {
		consolidateAfter = "3s"
	}
	objects, err := Parse(fmt.Appendf(nil, `
apiVersion: karpenter.kwok.sh/v1alpha1
kind: KWOKNodeClass
metadata: {name: default}
spec: {nodeRegistrationDelay: 2s}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: default}
spec:
  disruption: {consolidateAfter: %s, budgets: [{nodes: "100%%"}]}
  template:
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}
      requirements: [{key: %s, operator: In, values: %s}]
`, consolidateAfter, v1.LabelTopologyZone, zones))
	for _, object := range objects {
		// The API server takes a moment to serve a new kind.
		err = errors.Join(err, wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			return c.Create(ctx, object) == nil, nil
		}))
	}
	var offerings []string
	for _, zone := range pool.Zones {
		offerings = append(offerings, fmt.Sprintf(`{"Price": 1, "Available": true, "Requirements": [
			{"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["on-demand"]}, {"key": %q, "operator": "In", "values": [%q]}]}`, v1.LabelTopologyZone, zone))
	}
	types := filepath.Join(c.Dir, "instance-types.json")
	err = errors.Join(err, os.WriteFile(types, fmt.Appendf(nil, `[{"name": "four-cpus", "architecture": "amd64", "operatingSystems": ["linux"],
		"resources": {"cpu": "4", "memory": "16Gi", "pods": "110"}, "offerings": [%s]}]`, strings.Join(offerings, ",")), 0o600))
	if err != nil {
		return err
	}
	// It listens on every interface. Port 0 is a free one, and nothing connects to it.
	_, err = c.Run("karpenter", "env", "KUBECONFIG="+c.Kubeconfig, Binary("karpenter"),
		"--disable-leader-election", "--metrics-port=0", "--health-probe-port=0", "--instance-types-file-path="+types)
	if err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, 2*time.Minute, true, func(ctx context.Context) (bool, error) {
		pool, err := c.karpenterResource("nodepools").Get(ctx, "default", metav1.GetOptions{})
		return err == nil && strings.Contains(fmt.Sprint(pool.Object["status"]), "status:True type:Ready"), err
	})
}

func (c *Cluster) defineKarpenter(ctx context.Context) error {
	source, err := exec.CommandContext(ctx, "go", "-C", filepath.Join(Root(), "hack/tools/karpenter"), "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/karpenter").Output()
	if err != nil {
		return fmt.Errorf("finding Karpenter's source: %w", err)
	}
	files, _ := filepath.Glob(filepath.Join(strings.TrimSpace(string(source)), "kwok/*/crds/*.yaml")) // the pattern is valid
	for _, file := range files {
		text, readErr := os.ReadFile(file)
		definitions, parseErr := Parse(text)
		err = errors.Join(err, readErr, parseErr)
		for _, definition := range definitions {
			err = errors.Join(err, c.Create(ctx, definition))
		}
	}
	return err
}

func (c *Cluster) karpenterResource(plural string) dynamic.ResourceInterface {
	return dynamic.NewForConfigOrDie(c.Config).Resource(schema.GroupVersionResource{Group: "karpenter.sh", Version: "v1", Resource: plural})
}

// NodesBought counts the nodes that Karpenter has or is getting.
func (c *Cluster) NodesBought(ctx context.Context) (int, error) {
	claims, err := c.karpenterResource("nodeclaims").List(ctx, metav1.ListOptions{})
	if err != nil {
		return 0, err
	}
	return len(claims.Items), nil
}
