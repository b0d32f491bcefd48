package plan

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/internal/util/redact"
)

// IsSensitive reports whether a chart may have copied a secret value into any version of an object.
func (n *Node) IsSensitive() bool {
	for version := range n.Versions {
		if version.Policy.Sensitive {
			return true
		}
	}
	return false
}

// Redact removes the values of a sensitive object from a message that may quote them. live may be nil. Any other
// object's message is returned as it is.
func (n *Node) Redact(message string, live *unstructured.Unstructured) string {
	if message == "" || !n.IsSensitive() {
		return message
	}
	objects := []*unstructured.Unstructured{live}
	for version := range n.Versions {
		objects = append(objects, version.Object)
	}
	if n.ID.GroupKind == SecretKind {
		return redact.Message(message, objects...)
	}
	return redact.ObjectMessage(message, objects...)
}

// redactMessages redacts the plan's warnings and errors, each for the objects of its member that it names.
func (p *Plan) redactMessages() {
	redacted := func(member, message string) string {
		for _, node := range p.Desired {
			if node.Member == member && strings.Contains(message, node.ID.Kind+" ") && strings.Contains(message, node.ID.Name) {
				message = node.Redact(message, nil)
			}
		}
		return message
	}
	if len(p.Warnings)+len(p.RenderErrors) == 0 || !slices.ContainsFunc(p.Desired, (*Node).IsSensitive) {
		return
	}
	for i, warning := range p.Warnings {
		if warning.Reason == reasonDuplicateEntry {
			p.Warnings[i].Message = redacted(warning.Member, warning.Message)
		}
	}
	for member, message := range p.RenderErrors {
		if !slices.ContainsFunc(p.Desired, func(node *Node) bool { return isDenial(node, message) }) {
			p.RenderErrors[member] = redacted(member, message)
		}
	}
}

// isDenial is true for the error about an object that the stack may not write. It has advice, and quotes no value.
func isDenial(node *Node, message string) bool {
	return node.Policy.DeniedMessage != "" && strings.HasSuffix(message, node.Policy.DeniedMessage)
}
