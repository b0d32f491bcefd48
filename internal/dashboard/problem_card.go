package dashboard

import (
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/view/fleet"
	"fedstack.io/fedstack/internal/view/stackstatus"
)

const (
	maxProblems = 30
	// maxPerProblem bounds each list of a problem.
	maxPerProblem = 3
)

// problemCard is a fleet.Problem with its lists cut short.
type problemCard struct {
	Severity fleet.Severity        `json:"severity"`
	Reason   string                `json:"reason"`
	Messages excerpt[cardMessage]  `json:"messages"`
	Sources  excerpt[cardLocation] `json:"sources"`
	Blocked  excerpt[cardLocation] `json:"blocked"`
	Remedy   stackstatus.Remedy    `json:"remedy"`
}

type cardMessage struct {
	Text     string `json:"text"`
	Clusters string `json:"clusters,omitempty"`
}

type cardLocation struct {
	link
	// Clusters names the first few and counts the rest. The link leads to the first.
	Clusters string `json:"clusters,omitempty"`
}

// link leads to the page of a stack, with something selected.
type link struct {
	Namespace string `json:"namespace"`
	Stack     string `json:"stack"`
	Cluster   string `json:"cluster,omitempty"`
	Member    string `json:"member,omitempty"`
}

func cardsOf(problems []fleet.Problem) excerpt[problemCard] {
	cards := make([]problemCard, len(problems))
	for i, problem := range problems[:min(len(problems), maxProblems)] {
		var messages []cardMessage
		for _, message := range problem.Messages {
			messages = append(messages, cardMessage{message.Text, text.List(message.Clusters)})
		}
		cards[i] = problemCard{
			Severity: problem.Severity, Reason: problem.Reason, Remedy: problem.Remedy,
			Messages: firstOf(messages, maxPerProblem), Sources: cardLocations(problem.Sources), Blocked: cardLocations(problem.Blocked),
		}
	}
	return firstOf(cards, maxProblems)
}

func cardLocations(locations []fleet.Location) excerpt[cardLocation] {
	all := make([]cardLocation, len(locations))
	for i, location := range locations {
		all[i] = cardLocation{link{Namespace: location.Namespace, Stack: location.Stack, Member: location.Member}, text.List(location.Clusters)}
		if len(location.Clusters) > 0 {
			all[i].Cluster = location.Clusters[0]
		}
	}
	return firstOf(all, maxPerProblem)
}
