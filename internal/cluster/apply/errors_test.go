package apply

import (
	"context"
	"errors"
	"net"
	"net/url"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/test/testkit"
)

func TestErrorsAreClassified(t *testing.T) {
	configMaps := schema.GroupResource{Resource: "configmaps"}
	for name, test := range map[string]struct {
		err                          error
		rejected, mayStillTakeEffect bool
	}{
		"forbidden":          {err: apierrors.NewForbidden(configMaps, "x", errors.New("quota")), rejected: true},
		"invalid":            {err: apierrors.NewInvalid(schema.GroupKind{Kind: "ConfigMap"}, "x", nil), rejected: true},
		"unknown field":      {err: apierrors.NewInternalError(errors.New(unknownFieldText)), rejected: true},
		"conflict":           {err: apierrors.NewConflict(configMaps, "x", errors.New("changed"))},
		"throttled":          {err: apierrors.NewTooManyRequests("later", 1)},
		"webhook down":       {err: apierrors.NewInternalError(errors.New(webhookFailedText))},
		"connection refused": {err: &url.Error{Err: &net.OpError{Op: "dial", Err: errors.New("refused")}}},
		"connection reset":   {err: &url.Error{Err: &net.OpError{Op: "read", Err: errors.New("reset")}}, mayStillTakeEffect: true},
		"storage error":      {err: apierrors.NewInternalError(errors.New("etcd timed out")), mayStillTakeEffect: true},
		"timeout":            {err: context.DeadlineExceeded, mayStillTakeEffect: true},
	} {
		if got := mayStillTakeEffect(test.err); got != test.mayStillTakeEffect {
			t.Errorf("%s: mayStillTakeEffect is %t", name, got)
		}
		if got := isRejected(test.err); got != test.rejected {
			t.Errorf("%s: isRejected is %t", name, got)
		}
	}
}

func TestAMissingNamespaceIsNotAMissingObject(t *testing.T) {
	id := plan.ID{GroupKind: schema.GroupKind{Kind: "ConfigMap"}, Namespace: "shop", Name: "shop"}
	if !IsObjectNotFound(apierrors.NewNotFound(schema.GroupResource{Resource: "configmaps"}, "shop"), id) {
		t.Error("the missing object was not recognized")
	}
	if IsObjectNotFound(apierrors.NewNotFound(schema.GroupResource{Resource: "namespaces"}, "shop"), id) {
		t.Error("a missing namespace of the same name was taken for the object")
	}
}

func TestAFailureQuotesNeitherASecretNorTheURL(t *testing.T) {
	secret := testkit.Object(t, "{apiVersion: v1, kind: Secret, metadata: {name: x}, stringData: {password: swordfish}}")
	action := decide.Action{Verb: decide.Create, Node: &plan.Node{ID: plan.IDOf(secret), Content: plan.Content{Object: secret}}}
	message := failureOf(action, &url.Error{Op: "Patch", URL: "/x?timeout=44s", Err: errors.New("swordfish is too weak")}).Message
	if strings.Contains(message, "swordfish") || strings.Contains(message, "timeout") || !strings.Contains(message, "is too weak") {
		t.Errorf("the message is %q", message)
	}
}
