package apply

import (
	"fmt"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// RBAC, quotas and admission all refuse with the same status. Only the text tells them apart, and names the user.
var (
	missingPermission = regexp.MustCompile(`is forbidden: User "([^"]+)" cannot (\w+) resource "([^"]+)" in API group "([^"]*)"`)
	refusedEscalation = regexp.MustCompile(`is forbidden: user "([^"]+)" \(groups=.*\) is attempting to grant RBAC permissions not currently held`)
)

// RBACAdvice says what to do about a request that the cluster's RBAC refused. It is empty for any other error.
func RBACAdvice(err error) string {
	if !apierrors.IsForbidden(err) {
		return ""
	}
	var user, permission string
	if match := missingPermission.FindStringSubmatch(err.Error()); match != nil {
		user = match[1]
		switch verb, resource := match[2], (schema.GroupResource{Group: match[4], Resource: match[3]}); verb {
		case "impersonate":
			permission = "impersonate " + resource.Resource
		case "get", "list":
			permission = verb + " " + resource.String()
		default:
			permission = "write " + resource.String()
		}
	} else if match := refusedEscalation.FindStringSubmatch(err.Error()); match != nil {
		user, permission = match[1], "do all that the role allows"
	} else {
		return ""
	}
	namespace, confined := strings.CutPrefix(user, tenantUser(""))
	if !confined {
		return fmt.Sprintf("have the cluster's administrator allow user %s to %s", user, permission)
	}
	return fmt.Sprintf("the stack is confined to the admin role, so have an administrator bind a Role to user %s that allows it to %s, "+
		"or label namespace %s on the hub %s=%s", user, permission, namespace, v1alpha1.AccessLabel, v1alpha1.AccessCluster)
}
