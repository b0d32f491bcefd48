package health

import (
	"cmp"
	_ "embed"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"fedstack.io/fedstack/internal/core/expr"
	"fedstack.io/fedstack/internal/util/tree"
)

//go:embed rules.yaml
var rulesYAML []byte

// kindRule corrects the general rule for some kinds. Whatever it does not decide is left to that rule. A kind that has
// a rule is expected to get a status, even if its CRD cannot be read.
type kindRule struct {
	// Kinds are in the form Kind.group, and may be shell patterns.
	Kinds []string `json:"kinds"`
	// StaticWhen is true for an object that no controller answers. It is ready once applied.
	StaticWhen *lazyExpression `json:"staticWhen"`
	// Awaits lists conditions that must be true.
	Awaits []string `json:"awaits"`
	// Ignores lists conditions that say nothing about health.
	Ignores []string `json:"ignores"`
	// Phases lists the paths in the status that have the object's phase, as printer columns would.
	Phases []string `json:"phases"`
	// Cases are tried in order, and the first that is true decides.
	Cases []ruleCase `json:"cases"`
}

type ruleCase struct {
	When *lazyExpression `json:"when"`
	// State is a value of Result.Label.
	State string `json:"state"`
	// Message is as in Result. With ShowsPhase, it is the object's phase instead.
	Message    string `json:"message"`
	ShowsPhase bool   `json:"showsPhase"`
	// The controller's own words follow the message: those of the first of the conditions in ExplainedBy that the object
	// has, or those at the path Detail in the status, or else the status's message.
	ExplainedBy []string `json:"explainedBy"`
	Detail      string   `json:"detail"`
}

// ruleEnvironment adds to self its spec, its status and its conditions by type, each empty if the object has none.
// Conditions of an earlier generation are left out.
var ruleEnvironment = sync.OnceValues(func() (*cel.Env, error) {
	env, err := expr.Environment()
	if err != nil {
		return nil, err
	}
	return env.Extend(cel.Variable("spec", cel.DynType), cel.Variable("status", cel.DynType), cel.Variable("conditions", cel.DynType))
})

// lazyExpression is compiled when it is first evaluated, so a hub pays only for the kinds that it manages.
type lazyExpression struct {
	compiled func() (*Expression, error)
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (e *lazyExpression) UnmarshalText(text []byte) error {
	source := string(text)
	e.compiled = sync.OnceValues(func() (*Expression, error) { return compileIn(ruleEnvironment, source) })
	return nil
}

// isTrue is false for an expression that reads a field that is missing, or is of another type than the rule expects.
func (e *lazyExpression) isTrue(variables tree.Map) bool {
	expression, err := e.compiled()
	if err != nil {
		panic(fmt.Sprintf("rules.yaml: %v", err))
	}
	value, err := expression.program.RunWith(variables)
	return err == nil && value.Value() == true
}

var kindRules = sync.OnceValue(func() (rules []kindRule) {
	if err := yaml.UnmarshalStrict(rulesYAML, &rules); err != nil {
		panic(fmt.Sprintf("rules.yaml: %v", err))
	}
	return rules
})

// ruleFor returns the rule for a kind, or nil.
func ruleFor(kind schema.GroupKind) *kindRule {
	name, rules := kind.String(), kindRules()
	for i := range rules {
		if slices.ContainsFunc(rules[i].Kinds, func(pattern string) bool { return matchesKind(pattern, name) }) {
			return &rules[i]
		}
	}
	return nil
}

func matchesKind(pattern, name string) bool {
	if !strings.HasPrefix(pattern, "*") {
		return pattern == name
	}
	matches, _ := path.Match(pattern, name)
	return matches
}

// adjust adds what the rule knows to what a CRD says.
func (r *kindRule) adjust(hints Hints) Hints {
	hints.Answers = true
	if len(r.Phases) > 0 {
		hints.PhaseColumns = strings.Join(r.Phases, " ")
	}
	if len(r.Awaits) > 0 {
		hints.Condition, hints.Awaited = r.Awaits[0], strings.Join(r.Awaits, " ")
	}
	return hints
}

func (r *kindRule) check(s statusView) Result {
	variables := variablesOf(s)
	if r.StaticWhen != nil && r.StaticWhen.isTrue(variables) {
		return Result{State: Ready}
	}
	s.conditions.all = slices.DeleteFunc(slices.Clone(s.conditions.all), func(c condition) bool { return slices.Contains(r.Ignores, c.Type) })
	general := s.check()
	if general.Paused || s.isStale() {
		return general
	}
	for _, c := range r.Cases {
		if c.When.isTrue(variables) {
			return c.result(s)
		}
	}
	for _, name := range r.Awaits {
		switch found := s.conditions.find(name); {
		case found.Status == "":
			general = general.orWorse(notReady("has not yet reported %s", name))
		case !found.isTrue():
			general = general.orWorse(notReady("is not %s%s", name, found.detail()))
		}
	}
	return general
}

func variablesOf(s statusView) tree.Map {
	conditions := tree.Map{}
	for _, c := range s.conditions.all {
		if !c.isOlderThan(s.conditions.generation) {
			conditions[c.Type] = tree.Map{"status": c.Status, "reason": c.Reason}
		}
	}
	return tree.Map{"self": s.object.Object, "spec": s.spec, "status": s.status, "conditions": conditions}
}

func (c ruleCase) result(s statusView) Result {
	message, detail := c.Message, asDetail(tree.String(s.status, strings.Split(c.Detail, ".")...))
	if c.ShowsPhase && len(s.phases) > 0 {
		message = fmt.Sprintf("has %s %s", s.phases[0].field, s.phases[0].value)
	}
	for _, name := range c.ExplainedBy {
		detail = cmp.Or(detail, conditionOf(s.object, name).detail())
	}
	message = cmp.Or(message, "is not ready") + cmp.Or(detail, s.detail())
	switch c.State {
	case labelReady:
		return Result{State: Ready}
	case labelFailed:
		return Result{State: Failed, Message: message}
	}
	return Result{State: NotReady, Message: message, Paused: c.State == labelPaused}
}
