package source

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"github.com/zonal-scheduler/zonal-scheduler/pkg/compact"
	"github.com/zonal-scheduler/zonal-scheduler/pkg/sandbox"
)

const pageSize = 5000

// Live lists the objects of all namespaces: any pod may be the one that fills a node.
func Live(ctx context.Context, config *rest.Config, simulation bool) ([]sandbox.Object, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.NegotiatedSerializer = -1, scheme.Codecs.WithoutConversion()
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	client, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, err
	}
	objects, errs := make([][]sandbox.Object, len(kinds)), make([]error, len(kinds))
	var group errgroup.Group
	for i, k := range kinds {
		if simulation || !k.forSimulation {
			group.Go(func() error {
				objects[i], errs[i] = list(ctx, client, k)
				if apierrors.IsForbidden(errs[i]) {
					return nil
				}
				return errs[i]
			})
		}
	}
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("cannot read the cluster at %s: %w", config.Host, err)
	}
	var forbidden []string
	for i, err := range errs {
		if err != nil {
			forbidden = append(forbidden, kinds[i].resource)
		}
	}
	if forbidden != nil {
		return nil, fmt.Errorf("forbidden: you need permission to list %s in all namespaces", strings.Join(forbidden, ", "))
	}
	return slices.Concat(objects...), nil
}

func list(ctx context.Context, client rest.Interface, k kind) (objects []sandbox.Object, err error) {
	root := "/apis"
	if k.group == "" {
		root = "/api"
	}
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.Get().AbsPath(path.Join(root, k.groupVersion().String(), k.resource)).
			SpecificallyVersionedParams(&options, scheme.ParameterCodec, k.groupVersion()).Do(ctx).Get()
	})
	pages.PageSize = pageSize
	var compactor compact.Compactor
	err = pages.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		objects = append(objects, slim(object, &compactor))
		return nil
	})
	return objects, err
}
