package propagate

import (
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/health"
	"fedstack.io/fedstack/internal/kinds"
	"fedstack.io/fedstack/internal/ownership"
	"fedstack.io/fedstack/internal/plan"
	"fedstack.io/fedstack/internal/watch"
)

// outside judges each of the plan's needs beyond itself, once.
func (o observer) outside(pass Pass) map[plan.Need]Verdict {
	verdicts := map[plan.Need]Verdict{}
	judge := func(need plan.Need) {
		if _, judged := verdicts[need]; judged {
			return
		}
		switch path, cyclic := pass.Cycles[need]; {
		case cyclic:
			verdicts[need] = Verdict{Cause: path, Permanent: true}
		case need.Where == plan.OnHub:
			verdicts[need] = pass.JudgeOnHub(need, o.judgeInCluster)
		default:
			verdicts[need] = o.judgeInCluster(need)
		}
	}
	for _, member := range pass.Plan.Members {
		for need := range member.OutsideNeeds {
			judge(*need)
		}
	}
	for _, divided := range pass.Plan.Divided {
		// Whether and how a workload scales goes by its kind's definition.
		o.watcher.FollowKinds(o.catalog)
		for _, need := range divided.Needs {
			judge(need)
		}
	}
	return verdicts
}

// Find looks up the object that a need names. If there is none to judge, the verdict says why.
func Find(need plan.Need, watcher *watch.Watcher, catalog *kinds.Catalog) (*unstructured.Unstructured, kinds.Resource, Verdict) {
	// A new kind can make a name ambiguous.
	watcher.FollowKinds(catalog)
	resource, err := catalog.Resolve(need.APIVersion, need.On.Kind)
	if need.GroupKnown {
		resource, err = catalog.Find(need.On.WithVersion(""))
	}
	if err != nil {
		watcher.AwaitKinds(catalog)
		return nil, resource, Verdict{Cause: err.Error(), Permanent: errors.Is(err, kinds.ErrAmbiguous)}
	}
	answer := watcher.GetNamed(resource, keyOf(need.On))
	if answer.Known && answer.Object == nil {
		return nil, resource, Verdict{Cause: "not found"}
	}
	return answer.Object, resource, Verdict{Cause: causeOf(answer, watcher, catalog)}
}

func (o observer) judgeInCluster(need plan.Need) Verdict {
	live, resource, verdict := Find(need, o.watcher, o.catalog)
	if live == nil {
		return verdict
	}
	result := health.Exists(live)
	if need.Until == v1alpha1.LevelReady {
		var traits health.Traits
		if need.ReadyWhen == nil {
			var known bool
			if traits, known = o.traitsOf(resource, live, &verdict.Cause); !known {
				return verdict
			}
		}
		result = health.CheckWith(func(expression *health.Expression, object *unstructured.Unstructured) (bool, error) {
			holds, err := o.pass.Evaluator.Holds(expression, object)
			verdict.Permanent = errors.Is(err, errOverBudget)
			return holds, err
		}, live, health.Rule{ReadyWhen: need.ReadyWhen}, traits)
	}
	if need.Discreet {
		result.Cause = "not ready"
	}
	return Verdict{Met: result.State == health.Ready, Cause: result.Cause, Permanent: verdict.Permanent}
}

// versionIn says what the cluster has of an object of any plan.
func (o observer) versionIn(of *plan.Plan, id plan.ID) (hash string, has plan.Answer) {
	resource, err := resourceOf(of.Node(id), o.catalog, true)
	if err != nil {
		if o.watcher.AwaitKinds(o.catalog); errors.Is(err, kinds.ErrNotServed) {
			return "", plan.No
		}
		return "", plan.Unknown
	}
	answer := o.watcher.Get(o.managedQuery(resource, id), keyOf(id))
	if !answer.Known {
		causeOf(answer, o.watcher, o.catalog)
		return "", plan.Unknown
	}
	if answer.Object != nil {
		if standing := ownership.StandingOf(answer.Object, ownership.Owner{Hub: o.owner.Hub, Stack: of.Stack}); standing.Tenure == ownership.Claimed {
			return standing.Claim.Hash, plan.Yes
		}
	}
	return "", plan.No
}
