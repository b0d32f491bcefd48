package revisionstore

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/core/renders"
	"fedstack.io/fedstack/internal/util/text"
)

// Each part of a render is stored like a revision, under these names.
const (
	renderType    = corev1.SecretType("fedstack.io/render")
	renderDataKey = "render.json.gz"

	// Every Secret of a render has these annotations. They differ from a revision's, so that a new render wakes no stack.
	renderStackAnnotation = "fedstack.io/render-of"
	renderHashAnnotation  = "fedstack.io/render"

	// The first Secret of a render's own part says for which cluster it was first made, when, and what else it needs.
	renderClusterAnnotation = "fedstack.io/rendered-for"
	renderTimeAnnotation    = "fedstack.io/rendered-at"
	renderCommonAnnotation  = "fedstack.io/common-render"
)

var (
	byRenderStack   = secretIndex{"render.stack", indexByAnnotation(renderStackAnnotation)}
	byRenderCluster = secretIndex{"render.cluster", indexByAnnotation(renderClusterAnnotation)}
)

func renderSecretName(stack types.NamespacedName, hash string, chunk int) string {
	return secretName(stack, "render-"+hash, chunk)
}

// RenderStackOf returns the stack that a Secret belongs to, if it holds a render or a value.
func RenderStackOf(secret client.Object) (types.NamespacedName, bool) {
	namespace, name, found := strings.Cut(secret.GetAnnotations()[renderStackAnnotation], "/")
	return types.NamespacedName{Namespace: namespace, Name: name}, found
}

// TrimForCache is the cache's transform for Secrets. A render is read once, and most are kept only for a rollback, so
// the cache leaves out their content.
func TrimForCache(object any) (any, error) {
	if secret, isSecret := object.(*corev1.Secret); isSecret {
		secret.ManagedFields = nil
		if secret.Type == renderType {
			secret.Data = nil
		}
	}
	return object, nil
}

// OpenRender reads a render. If it is missing or damaged, the error is renders.ErrLost.
func (s *Store) OpenRender(ctx context.Context, stack types.NamespacedName, hash string) (*plan.RenderedChart, error) {
	render, err := plan.DecodeRenderedChart(stack, hash, func(hash string) ([]byte, error) {
		return readChunks(hash, renderDataKey, text.Hash, func(chunk int) (*corev1.Secret, error) {
			secret, reader := &corev1.Secret{}, cmp.Or[client.Reader](s.apiReader, s.client)
			return secret, reader.Get(ctx, types.NamespacedName{Namespace: s.namespace, Name: renderSecretName(stack, hash, chunk)}, secret)
		})
	})
	if IsLost(err) {
		return nil, fmt.Errorf("%w: %w", renders.ErrLost, err)
	}
	return render, err
}

// RenderOpener returns OpenRender bound to one stack.
func (s *Store) RenderOpener(ctx context.Context, stack types.NamespacedName) renders.Opener {
	return func(hash string) (*plan.RenderedChart, error) { return s.OpenRender(ctx, stack, hash) }
}

// SaveRender stores the parts of a cluster's render that the hub lacks.
func (s *Store) SaveRender(ctx context.Context, stack types.NamespacedName, cluster string, render *plan.RenderedChart, now time.Time) error {
	for _, hash := range render.PartHashes() {
		err := s.saveOnce(ctx, renderSecretName(stack, hash, 0), func() error { return s.savePart(ctx, stack, cluster, render, hash, now) })
		if err != nil {
			return fmt.Errorf("storing the chart's render: %w", err)
		}
	}
	return nil
}

// saveOnce calls save unless the cache has a Secret with the name. Many clusters get the same content at once.
func (s *Store) saveOnce(ctx context.Context, name string, save func() error) error {
	if s.client.Get(ctx, types.NamespacedName{Namespace: s.namespace, Name: name}, &corev1.Secret{}, client.UnsafeDisableDeepCopy) == nil {
		return nil
	}
	_, err, _ := s.saving.Do(name, func() (any, error) { return nil, save() })
	return redactError(err)
}

func (s *Store) savePart(ctx context.Context, stack types.NamespacedName, cluster string, render *plan.RenderedChart, hash string, now time.Time) error {
	encoded, err := render.EncodePart(hash)
	if err != nil {
		return err
	}
	secrets, err := chunkSecrets(encoded, renderType, renderDataKey)
	if err != nil {
		return err
	}
	for i, secret := range secrets {
		secret.Namespace, secret.Name = s.namespace, renderSecretName(stack, hash, i)
		secret.Annotations[renderStackAnnotation], secret.Annotations[renderHashAnnotation] = stack.String(), hash
	}
	if first := secrets[0].Annotations; hash == render.Hash() {
		first[renderClusterAnnotation], first[renderTimeAnnotation] = cluster, now.UTC().Format(time.RFC3339Nano)
		first[renderCommonAnnotation] = render.CommonHash()
	}
	return s.createChunks(ctx, secrets)
}

// RendersMadeFor returns the readable renders that were first made for a cluster, newest first. A render that has
// anything random in it is always among them.
func (s *Store) RendersMadeFor(ctx context.Context, stack types.NamespacedName, cluster string) (found []*plan.RenderedChart, err error) {
	secrets, err := s.listCached(ctx, byRenderCluster, cluster)
	if err != nil {
		return nil, err
	}
	madeAt := func(secret corev1.Secret) time.Time {
		at, _ := time.Parse(time.RFC3339Nano, secret.Annotations[renderTimeAnnotation])
		return at
	}
	secrets = slices.DeleteFunc(secrets, func(secret corev1.Secret) bool { return secret.Annotations[renderStackAnnotation] != stack.String() })
	slices.SortFunc(secrets, func(a, b corev1.Secret) int { return madeAt(b).Compare(madeAt(a)) })
	for _, secret := range secrets {
		switch render, err := s.OpenRender(ctx, stack, secret.Annotations[renderHashAnnotation]); {
		case err == nil:
			found = append(found, render)
		case !IsLost(err):
			return nil, err
		}
	}
	return found, nil
}
