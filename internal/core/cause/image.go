package cause

import (
	"regexp"
	"strings"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/tree"
)

// pullReasons are the reasons for which a container waits for its image.
var pullReasons = []string{
	"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError", "RegistryUnavailable", "SignatureValidationFailed",
}

var (
	pullFailures = []phrase{
		{"it is not on the node, and imagePullPolicy is Never", []string{"pull policy of never"}},
		{"invalid name", []string{"invalid reference format", "failed to apply default image tag"}},
		{"it is not built for the node's platform", []string{"no match for platform", "no matching manifest", "no image found in"}},
		{"the registry's rate limit is reached", []string{"toomanyrequests", "too many requests"}},
		{"access denied, or no such repository", []string{"unauthorized", "forbidden", "denied", "authorization failed", "no basic auth credentials"}},
		{"the registry's host is unknown", []string{"no such host"}},
		{"the registry's certificate is not trusted", []string{"x509:"}},
		{"the registry does not answer", []string{"i/o timeout", "deadline exceeded", "connection refused", "handshake timeout"}},
		{"not found", []string{"not found", "manifest unknown", "name unknown"}},
	}
	// pullNoisePattern matches what says nothing of why, and URLs, which may be signed.
	pullNoisePattern = regexp.MustCompile(`(Back-off pulling|Failed to pull|failed to pull and unpack) image "[^"]*"(: )?|failed to resolve reference "[^"]*": |` +
		`ErrImagePull: |rpc error: code = \w+ desc = |"?https?://[^\s"]*"?`)
)

func (s *search) pullFailure(c container, message string) Finding {
	image := tree.String(c.spec, "image")
	why := pullNoisePattern.ReplaceAllString(message, "")
	for _, failure := range s.eventsOf(c.pod, eventFailed) {
		if why == "" && strings.HasPrefix(failure.message, `Failed to pull image "`+image+`"`) {
			why = pullNoisePattern.ReplaceAllString(failure.message, "")
		}
	}
	// The image's name could be taken for a sign.
	found := about(v1alpha1.CauseImagePull, s.show(image), paraphrase(strings.ReplaceAll(why, image, ""), pullFailures))
	if found.Detail == "" && why != "" {
		found.Detail, found.volatile = s.show(why), true
	}
	return found
}
