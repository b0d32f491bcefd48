package redact

import (
	"testing"

	"fedstack.io/fedstack/test/testkit"
)

func TestMessagesAboutAnyObjectKeepPathsAndCounts(t *testing.T) {
	const denied = `admission webhook "gate.test" denied the request: `
	object := testkit.Object(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, labels: {app: web, keyed-s3cret: a}},
  spec: {replicas: 1, template: {spec: {containers: [{name: web, image: "example.com/shop:hunter2", readinessProbe: {httpGet: {path: /is/ready, port: 31337}},
    env: [{name: TOKEN_9f8e7d, value: "pass: sw0rd-fish!"}, {name: COPY, value: b3BlbnNlc2FtZQ==}]}]}}},
  status: {conditions: [{message: Progress deadline exceeded}]}}`)
	for _, test := range []struct{ message, want string }{
		{"is not ready: Available: 0/1", "is not ready: Available: 0/1"},
		{"has failed: Progress deadline exceeded", "has failed: Progress deadline exceeded"},
		{"is not ready: cannot pull hunter2 for 1 of its replicas", "is not ready: cannot pull [redacted] for 1 of its replicas"},
		{
			`Deployment.apps "web" is invalid: spec.template.spec.containers[0].image: Invalid value: " x": must not have whitespace`,
			`Deployment.apps "web" is invalid: spec.template.spec.containers[0].image: Invalid value: [redacted]: must not have whitespace`,
		},
		{"httpGet.port: Invalid value: 31337: too high", "httpGet.port: Invalid value: [redacted]: too high"},
		{`.spec.template.spec.containers[name="web"].env[name="TOKEN_9f8e7d"].value`, `.spec.template.spec.containers[name="web"].env[name="[redacted]"].value`},
		{".metadata.labels.keyed-s3cret", ".metadata.labels.[redacted]"},
		{denied + "sw0rd-fish and opensesame are weak", denied + "[redacted] and [redacted] are weak"},
		{denied + "saw 73773072642d", denied + "saw [redacted]"},
	} {
		if got := ObjectMessage(test.message, object, nil); got != test.want {
			t.Errorf("%s\n got %s\nwant %s", test.message, got, test.want)
		}
	}
}
