// Command demo plays the same failures on the stock scheduler and on ours, and prints the results side by side.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"text/tabwriter"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/apis/names"
	"github.com/zonal-scheduler/zonal-scheduler/test/cluster"
	"github.com/zonal-scheduler/zonal-scheduler/test/fixture"
)

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	fmt.Println("Starting two control planes: etcd, kube-apiserver and the real controllers, with simulated nodes and disks.")
	var clusters [2]*cluster.Cluster
	defer func() {
		for _, c := range clusters {
			if c != nil {
				c.Stop(false)
			}
		}
	}()
	err := onBoth(func(side int) (err error) {
		if clusters[side], err = cluster.Start(ctx, cluster.Options{}); err != nil {
			return err
		}
		if side == 0 {
			// One stock scheduler serves all pods, as if none had opted in.
			_, err = clusters[side].StartStock(ctx, v1.DefaultSchedulerName, names.Scheduler)
		} else if _, err = clusters[side].StartStock(ctx, v1.DefaultSchedulerName); err == nil {
			_, err = clusters[side].StartOurs(ctx)
		}
		return err
	})
	for i, story := range stories() {
		if err != nil {
			break
		}
		fmt.Printf("\n%d. %s\n\n", i+1, story.title)
		var ends [2]cluster.Pods
		if err = onBoth(func(side int) (err error) {
			ends[side], err = story.play(stage{clusters[side], ctx, fixture.Namespace(fmt.Sprint("story-", i+1))})
			return err
		}); err == nil {
			err = show(ends)
		}
	}
	return err
}

// onBoth runs a step for the stock scheduler, which is side 0, and for ours.
func onBoth(step func(side int) error) error {
	var group errgroup.Group
	for side := range 2 {
		group.Go(func() error { return step(side) })
	}
	return group.Wait()
}

func show(ends [2]cluster.Pods) error {
	sides := [2]string{"stock", names.Scheduler}
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintf(w, "\t\t%s\t%s\n", sides[0], sides[1])
	for _, zone := range []string{"zone-a", "zone-b", "zone-c", string(v1.PodPending)} {
		fmt.Fprintf(w, "\t%s\t%s\t%s\n", zone, podsIn(ends[0], zone), podsIn(ends[1], zone))
	}
	if err := w.Flush(); err != nil {
		return err
	}
	for side, pods := range ends {
		for pod, message := range pods.Unschedulable() {
			if !strings.HasPrefix(pod, "db") {
				continue
			}
			// Both schedulers say the same about preemption, and ours follows that with the cause.
			counts, rest, _ := strings.Cut(message, " no new claims to deallocate")
			if _, cause, found := strings.Cut(rest, "., "); found {
				counts = cause
			}
			fmt.Printf("\n   %s tells %s: %s\n", sides[side], pod, counts)
		}
	}
	return nil
}

func podsIn(pods cluster.Pods, zone string) string {
	var found []string
	for _, pod := range pods {
		if node := pod.Spec.NodeName; (node == "" && zone == string(v1.PodPending)) || (node != "" && fixture.ZoneOf(node) == zone) {
			found = append(found, pod.Name)
		}
	}
	if found == nil {
		return "-"
	}
	return strings.Join(found, " ")
}
