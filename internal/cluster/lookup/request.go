package lookup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fedstack.io/fedstack/internal/cluster/apply"
	"fedstack.io/fedstack/internal/core/plan"
)

// maxAnswerBytes bounds one object or list, as JSON.
const maxAnswerBytes = 16 << 20

// errUnreadable stands in for a decoder's error, which would quote the answer.
var errUnreadable = errors.New("the cluster's answer is not a Kubernetes object")

// query is a get, or a list if the ID has no name.
type query struct {
	resource schema.GroupVersionResource
	id       plan.ID
	// labels is a selector, and accept a media type. Both may be empty.
	labels, accept string
}

// read sends a query as the user that the stack writes as.
func (r *Reader) read(ctx context.Context, q query) ([]byte, error) {
	user, isTenant := apply.ImpersonatedUser(r.cluster, r.plan)
	answer, err := r.readAs(ctx, user, q)
	if isTenant && apierrors.IsForbidden(err) {
		allowed, checkErr := r.tenantRoleAllows(ctx, q)
		if checkErr != nil && !apierrors.IsForbidden(checkErr) {
			return nil, checkErr
		}
		if allowed {
			answer, err = r.readAs(ctx, "", q)
		}
	}
	switch {
	case apierrors.IsForbidden(err):
		return nil, refusal(cmp.Or(apply.RBACAdvice(err), "the cluster forbids it"))
	case apierrors.IsMethodNotSupported(err), apierrors.IsBadRequest(err):
		return nil, refusal(failureMessage(err))
	}
	return answer, err
}

// readAs does not use the dynamic client, which would hold an answer of any size in memory.
func (r *Reader) readAs(ctx context.Context, user string, q query) (answer []byte, err error) {
	prefix := []string{"apis", q.resource.Group, q.resource.Version}
	if q.resource.Group == "" {
		prefix = []string{"api", q.resource.Version}
	}
	request := r.cluster.Core.RESTClient().Get().AbsPath(prefix...).
		NamespaceIfScoped(q.id.Namespace, q.id.Namespace != "").Resource(q.resource.Resource).
		SetHeader("Accept", cmp.Or(q.accept, runtime.ContentTypeJSON))
	if q.id.Name != "" {
		request.Name(q.id.Name)
	}
	if q.labels != "" {
		request.Param("labelSelector", q.labels)
	}
	if user != "" {
		request.SetHeader(authenticationv1.ImpersonateUserHeader, user)
	}
	err = r.cluster.Read(ctx, r.plan.Owner.Namespace, func(ctx context.Context) error {
		body, err := request.Stream(ctx)
		if err != nil {
			return err
		}
		defer body.Close()
		answer, err = io.ReadAll(io.LimitReader(body, maxAnswerBytes+1))
		return err
	})
	if len(answer) > maxAnswerBytes {
		return nil, refusal(fmt.Sprintf("the answer is larger than %d MiB", maxAnswerBytes>>20))
	}
	return answer, err
}

// tenantRoleAllows reports whether a confined stack will be allowed a query in its namespace once its RoleBinding is
// in effect. That binding is made only with the stack's first write, which comes after the render.
func (r *Reader) tenantRoleAllows(ctx context.Context, q query) (allowed bool, err error) {
	namespace, rbac := r.plan.Owner.Namespace, r.cluster.RBAC
	err = r.cluster.Read(ctx, namespace, func(ctx context.Context) error {
		binding, err := rbac.RoleBindings(namespace).Get(ctx, apply.TenantRoleBinding, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
		case err != nil:
			return err
		case !r.grantsTenantRole(binding):
			// An administrator has put another binding in its place, and that one stands.
			return nil
		}
		role, err := rbac.ClusterRoles().Get(ctx, apply.TenantRole, metav1.GetOptions{})
		allowed = err == nil && slices.ContainsFunc(role.Rules, q.isAllowedBy)
		return err
	})
	return allowed, err
}

func (r *Reader) grantsTenantRole(binding *rbacv1.RoleBinding) bool {
	user, _ := apply.ImpersonatedUser(r.cluster, r.plan)
	return binding.RoleRef.Kind == "ClusterRole" && binding.RoleRef.Name == apply.TenantRole &&
		slices.Contains(binding.Subjects, rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: user})
}

func (q query) isAllowedBy(rule rbacv1.PolicyRule) bool {
	if q.id.Name == "" {
		return RuleAllows(rule, "list", q.resource, "")
	}
	return RuleAllows(rule, "get", q.resource, q.id.Name)
}

// RuleAllows reports whether a rule of a role allows a request. name is empty for a request that names no object.
func RuleAllows(rule rbacv1.PolicyRule, verb string, resource schema.GroupVersionResource, name string) bool {
	has := func(list []string, value string) bool {
		return slices.Contains(list, value) || slices.Contains(list, "*")
	}
	return has(rule.Verbs, verb) && has(rule.APIGroups, resource.Group) && has(rule.Resources, resource.Resource) &&
		(len(rule.ResourceNames) == 0 || name != "" && slices.Contains(rule.ResourceNames, name))
}

// failureMessage leaves out what the server said, which may quote a name that was built from a sensitive value.
func failureMessage(err error) string {
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		code := int(status.Status().Code)
		return fmt.Sprintf("the cluster answers %d %s", code, http.StatusText(code))
	}
	return apply.StableMessage(err)
}
