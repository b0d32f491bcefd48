package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"fedstack.io/fedstack/test/sandbox"
)

const (
	example = "deploy/examples/shop.yaml"
	chart   = "deploy/examples/charts/cache"
	timeout = "--timeout=2m"
)

// show runs commands as a user would. After the first failure it does nothing, and err has the failure.
type show struct {
	fleet *sandbox.Fleet
	err   error
}

func (s *show) say(text string) {
	if s.err == nil {
		fmt.Printf("\n== %s\n", text)
	}
}

// do takes a step that is not a command.
func (s *show) do(step func() error) {
	if s.err == nil {
		s.err = step()
	}
}

// run runs a command, and prints it and its output.
func (s *show) run(ctx context.Context, line string) {
	s.exec(ctx, line, func(lines []string) []string { return lines })
}

// brief runs a command, and prints it and the last line of its output.
func (s *show) brief(ctx context.Context, line string) {
	s.exec(ctx, line, func(lines []string) []string { return lines[len(lines)-1:] })
}

func (s *show) exec(ctx context.Context, line string, pick func([]string) []string) {
	if s.err != nil {
		return
	}
	fmt.Println("$", line)
	for _, printed := range pick(strings.Split(s.quiet(ctx, line), "\n")) {
		fmt.Println(printed)
	}
}

// quiet runs a command, and returns its output.
func (s *show) quiet(ctx context.Context, line string) (printed string) {
	if words := strings.Fields(line); s.err == nil {
		printed, s.err = s.fleet.Run(ctx, "", words[0], words[1:]...)
	}
	return printed
}

func (s *show) setUp(ctx context.Context) {
	s.say("Install FedStack on the hub, and join three clusters")
	s.exec(ctx, "fedstackctl init --cluster-proxy", func([]string) []string { return nil })
	s.do(func() error { return s.fleet.StartController(ctx, sandbox.GatewayFlag, sandbox.ClusterProxyFlag) })
	s.do(func() error {
		_, err := s.fleet.RouteClusterProxy(ctx) // The route lasts as long as the demo.
		return err
	})
	s.brief(ctx, "fedstackctl join eu --labels env=prod")
	s.brief(ctx, "fedstackctl join us --labels env=prod,size=large")
	s.say("The hub gets no token for ap. An agent there dials the hub's gateway, as it would from behind NAT")
	s.do(func() error {
		s.exec(ctx, "fedstackctl join ap --labels env=prod --agent --gateway http://"+s.fleet.Controller().Gateway, func([]string) []string { return nil })
		return s.err
	})
	s.do(func() error {
		_, err := s.fleet.Clusters[2].StartAgent(ctx, sandbox.Agent{})
		return err
	})
	s.quiet(ctx, "kubectl wait kubefedclusters --all -n kube-federation-system --for=condition=Ready "+timeout)
	s.run(ctx, "fedstackctl clusters -A")

	s.say("The shop brings a CRD, so its namespace on the hub needs cluster access")
	s.run(ctx, "kubectl create namespace shop")
	s.run(ctx, "kubectl label namespace shop fedstack.io/access=cluster")

	s.say("The shop needs cert-manager. Only eu and us have it. (No kubelet runs: a stand-in marks pods ready.)")
	s.run(ctx, certManager("eu"))
	s.run(ctx, certManager("us"))
}

func certManager(cluster string) string {
	return "kubectl --context " + cluster + " -n kube-system create deployment cert-manager --image example.com/cert-manager"
}

func (s *show) deploy(ctx context.Context) {
	s.say("Apply the stack: a CRD and its resource, a Secret, a database, a migration Job and the web servers")
	start := time.Now()
	s.run(ctx, "kubectl apply -f "+example)
	s.quiet(ctx, "kubectl wait fstack/shop -n shop --for=jsonpath={.status.readyClusters}=2/3 "+timeout)
	s.tables(ctx)

	s.say("Give ap what it waits for")
	s.run(ctx, certManager("ap"))
	s.run(ctx, "kubectl wait fstack/shop -n shop --for=condition=Ready "+timeout)
	s.tables(ctx)

	s.say("When each object was created, by the clusters' own audit logs")
	s.timeline(start, func(write sandbox.Write) bool { return write.Verb == "patch" && write.Code == http.StatusCreated })
}

func (s *show) deployChart(ctx context.Context) {
	const create = "fedstackctl create cache -n shop --chart " + chart + " --base " + chart + "-settings.yaml"
	s.say("One command takes a Helm chart to the fleet. It is rendered for each cluster, and us is large")
	s.run(ctx, create)
	s.quiet(ctx, "fedstackctl wait cache -n shop "+timeout)
	s.caches(ctx)

	s.say("Change a value: each cluster keeps the password that it generated")
	s.run(ctx, create+" --set maxMemory=256mb")
	s.quiet(ctx, "fedstackctl wait cache -n shop "+timeout)
	s.caches(ctx)
	s.run(ctx, "fedstackctl rollout history cache -n shop")
	s.run(ctx, "kubectl delete fstack/cache -n shop "+timeout)
}

// caches prints what each cluster has made of the chart.
func (s *show) caches(ctx context.Context) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "CLUSTER\tREPLICAS\tMAX MEMORY\tPASSWORD")
	for _, cluster := range s.fleet.Clusters {
		get := func(kind, field string) string {
			return s.quiet(ctx, "kubectl get "+kind+" cache -n shop --context "+cluster.Name+" -o jsonpath={"+field+"}")
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%.6s...\n", cluster.Name,
			get("deployment", ".spec.replicas"), get("deployment", ".spec.template.spec.containers[0].args[1]"), get("secret", ".data.password"))
	}
	if s.err == nil {
		s.err = table.Flush()
	}
}

func (s *show) remove(ctx context.Context) {
	s.say("Delete the shop: its objects are deleted in reverse order, and the CRD is kept")
	start := time.Now()
	s.run(ctx, "kubectl delete fstack/shop -n shop "+timeout)
	s.timeline(start, func(write sandbox.Write) bool { return write.Verb == "delete" && write.Code < http.StatusBadRequest })
}

func (s *show) tables(ctx context.Context) {
	s.run(ctx, "kubectl get fstack -n shop")
	s.run(ctx, "kubectl get stackbindings -n shop")
}

// timeline prints, for each object, how long after start each cluster received the write.
func (s *show) timeline(start time.Time, shown func(sandbox.Write) bool) {
	var objects []string
	times := map[string]string{}
	header := []string{"OBJECT"}
	for _, cluster := range s.fleet.Clusters {
		if s.err != nil {
			return
		}
		header = append(header, strings.ToUpper(cluster.Name))
		var writes []sandbox.Write
		writes, s.err = cluster.Writes()
		slices.SortFunc(writes, func(a, b sandbox.Write) int { return a.At.Compare(b.At) })
		for _, write := range writes {
			if write.At.Before(start) || !shown(write) {
				continue
			}
			object := write.Resource + "/" + write.Name
			if times[object] == "" {
				objects = append(objects, object)
			}
			times[object] += fmt.Sprintf("\t+%.2fs", write.At.Sub(start).Seconds())
		}
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, strings.Join(header, "\t"))
	for _, object := range objects {
		fmt.Fprintln(table, object+times[object])
	}
	if s.err == nil {
		s.err = table.Flush()
	}
}
