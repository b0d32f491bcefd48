package tunnel

import (
	"crypto/ed25519"
	"errors"
	"maps"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// callerWith returns a caller that has signed for its previous keys.
func callerWith(dialed, key PrivateKey, token string, previous ...PrivateKey) Caller {
	caller := Caller{Key: key.Public(), Dialed: dialed.Public(), JoinToken: token, binding: []byte("this connection")}
	for _, earlier := range previous {
		signer, _ := earlier.signer()
		caller.signatures = append(caller.signatures, ed25519.Sign(signer, caller.binding))
	}
	return caller
}

func TestAdmit(t *testing.T) {
	agent, next, thief := NewKey(), NewKey(), NewKey()
	invited, token := Registration{}.WithJoinToken(noon.Add(time.Hour))
	gateway := invited.NextGatewayKey
	registered := Registration{GatewayKey: gateway, AgentKey: agent.Public()}
	rejoined, newToken := registered.WithJoinToken(noon.Add(time.Hour))
	replaced := Registration{GatewayKey: rejoined.NextGatewayKey, AgentKey: next.Public()}
	replayed := callerWith(gateway, thief, "", agent)
	replayed.binding = []byte("another connection")

	for name, test := range map[string]struct {
		before, after Registration
		caller        Caller
		later         time.Duration
		refusal       error
	}{
		"the token registers a key":           {before: invited, caller: callerWith(gateway, agent, token), after: registered},
		"a wrong token":                       {before: invited, caller: callerWith(gateway, agent, "guess"), refusal: errNotRegistered},
		"no token":                            {before: invited, caller: callerWith(gateway, agent, ""), refusal: errNotRegistered},
		"an expired token":                    {before: invited, caller: callerWith(gateway, agent, token), later: time.Hour, refusal: errTokenExpired},
		"a used token":                        {before: registered, caller: callerWith(gateway, thief, token), refusal: errNotRegistered},
		"a key years later":                   {before: registered, caller: callerWith(gateway, agent, token), later: 1e5 * time.Hour, after: registered},
		"a key that names its successor":      {before: registered, caller: callerWith(gateway, next, "", thief, agent), after: Registration{GatewayKey: gateway, AgentKey: next.Public()}},
		"a signature from another connection": {before: registered, caller: replayed, refusal: errNotRegistered},
		"a key that has been replaced":        {before: replaced, caller: callerWith(replaced.GatewayKey, agent, ""), refusal: errNotRegistered},
		"the old keys after another join":     {before: rejoined, caller: callerWith(gateway, agent, token), after: rejoined},
		"the new token replaces both keys":    {before: rejoined, caller: callerWith(rejoined.NextGatewayKey, next, newToken), after: replaced},
		"the new token at the old key":        {before: rejoined, caller: callerWith(gateway, next, newToken), refusal: errNotRegistered},
		"back after the new token expired":    {before: rejoined, caller: callerWith(rejoined.NextGatewayKey, next, newToken, agent), later: 2 * time.Hour, after: replaced},
		"no registration":                     {caller: callerWith("", "", ""), refusal: errNotRegistered},
	} {
		t.Run(name, func(t *testing.T) {
			after, err := test.before.Admit(test.caller, noon.Add(test.later))
			if !errors.Is(err, test.refusal) || err == nil && after != test.after {
				t.Errorf("got %+v and %v, want %+v and %v", after, err, test.after, test.refusal)
			}
		})
	}
}

func TestEachTokenAdmitsAtMostOneStranger(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		registration, now, tokens, used := Registration{}, noon, []string{""}, map[string]bool{}
		for range rapid.IntRange(1, 20).Draw(t, "steps") {
			now = now.Add(time.Duration(rapid.IntRange(0, 40).Draw(t, "minutes")) * time.Minute)
			if rapid.Bool().Draw(t, "join") {
				var token string
				registration, token = registration.WithJoinToken(now.Add(time.Hour))
				tokens = append(tokens, token)
				continue
			}
			token, dialed := tokens[rapid.IntRange(0, len(tokens)-1).Draw(t, "token")], registration.GatewayKeys()[rapid.IntRange(0, 1).Draw(t, "key")]
			after, err := registration.Admit(callerWith(dialed, NewKey(), token), now)
			if err != nil {
				continue
			}
			if used[token] || token == "" || token != tokens[len(tokens)-1] || !now.Before(registration.TokenExpiry) {
				t.Fatalf("token %q admitted a stranger", token)
			}
			registration, used[token] = RegistrationIn(after.StoredIn(nil)), true
		}
	})
}

func TestARegistrationSharesASecretWithAToken(t *testing.T) {
	others := map[string][]byte{"token": []byte("the hub's")}
	registration, token := Registration{GatewayKey: NewKey(), AgentKey: NewKey().Public()}.WithJoinToken(noon)
	stored := registration.StoredIn(others)
	if got := RegistrationIn(stored); got != registration {
		t.Errorf("read back %+v, want %+v", got, registration)
	}
	for field, value := range stored {
		if string(value) == token {
			t.Errorf("%s has the join token itself", field)
		}
	}
	if left := (Registration{}).StoredIn(stored); !maps.EqualFunc(left, others, func(a, b []byte) bool { return string(a) == string(b) }) {
		t.Errorf("clearing it left %q", left)
	}
}
