package manager

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/internal/kube/kubetest"
)

func configMapNamed(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
}

// startCachedClient returns a client that reads its own writes from a cache.
func startCachedClient(t *testing.T, hub *kubetest.Server) client.Client {
	t.Helper()
	writes := newOwnWrites(clock.RealClock{}, toolscache.NewSharedIndexInformer)
	informers, err := cache.New(hub.Config(), cache.Options{NewInformer: writes.newInformer})
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		if err := informers.Start(t.Context()); err != nil {
			t.Error(err)
		}
	}()
	synctest.Wait()
	c, err := writes.newClient(hub.Config(), client.Options{Cache: &client.CacheOptions{Reader: informers, EnableReadYourWritesConsistency: new(true)}})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func listNames(ctx context.Context, c client.Client, timeout time.Duration) (names []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var list corev1.ConfigMapList
	err = c.List(ctx, &list)
	for i := range list.Items {
		names = append(names, list.Items[i].Name)
	}
	return names, err
}

func TestAReadWaitsForWritesWhoseEventsAreSkippedOnlyUntilTheCacheHasListedAgain(t *testing.T) {
	for name, test := range map[string]struct {
		write func(ctx context.Context, c client.Client, hub *kubetest.Server, cached *corev1.ConfigMap) error
		want  []string
	}{
		"updated and deleted": {write: func(ctx context.Context, c client.Client, _ *kubetest.Server, cached *corev1.ConfigMap) error {
			cached.Data = map[string]string{"key": "value"}
			return errors.Join(c.Update(ctx, cached), c.Delete(ctx, cached))
		}},
		"updated, and deleted by someone else": {write: func(ctx context.Context, c client.Client, hub *kubetest.Server, cached *corev1.ConfigMap) error {
			cached.Data = map[string]string{"key": "value"}
			defer hub.Delete(hub.Get("ConfigMap", "shop", cached.Name))
			return c.Update(ctx, cached)
		}},
		"created and deleted": {want: []string{"cached"}, write: func(ctx context.Context, c client.Client, _ *kubetest.Server, _ *corev1.ConfigMap) error {
			brief := configMapNamed("brief")
			return errors.Join(c.Create(ctx, brief), c.Delete(ctx, brief))
		}},
		"created by someone else, and deleted": {want: []string{"cached"}, write: func(ctx context.Context, c client.Client, hub *kubetest.Server, _ *corev1.ConfigMap) error {
			putConfigMaps(hub, "brief")
			brief, live := configMapNamed("brief"), hub.Get("ConfigMap", "shop", "brief")
			brief.UID, brief.ResourceVersion = live.GetUID(), live.GetResourceVersion()
			return c.Delete(ctx, brief)
		}},
		"deleted by name, and created again": {want: []string{"cached"}, write: func(ctx context.Context, c client.Client, _ *kubetest.Server, cached *corev1.ConfigMap) error {
			return errors.Join(c.Delete(ctx, configMapNamed(cached.Name)), c.Create(ctx, configMapNamed(cached.Name)))
		}},
		"only deleted": {write: func(ctx context.Context, c client.Client, _ *kubetest.Server, cached *corev1.ConfigMap) error {
			return c.Delete(ctx, cached)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, hub, cached := t.Context(), kubetest.NewServer(t), configMapNamed("cached")
				c := startCachedClient(t, hub)
				if err := errors.Join(c.Create(ctx, cached), c.Get(ctx, client.ObjectKeyFromObject(cached), cached)); err != nil {
					t.Fatal(err)
				}
				setReadsFailing(hub, true)
				hub.BreakWatches()
				kubetest.Advance(time.Second)
				if err := test.write(ctx, c, hub, cached); err != nil {
					t.Fatal(err)
				}
				if names, err := listNames(ctx, c, 10*catchUpPeriod); !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("a cache that lacks the writes gave %q and %v", names, err)
				}
				setReadsFailing(hub, false)
				if names, err := listNames(ctx, c, time.Hour); err != nil || !slices.Equal(names, test.want) {
					t.Errorf("got %q and %v, want %q", names, err, test.want)
				}
			})
		})
	}
}
