package fetch

import (
	"encoding/base64"
	"net/url"
	"testing"
)

func secret(pairs ...string) map[string][]byte {
	data := map[string][]byte{}
	for i := 0; i < len(pairs); i += 2 {
		data[pairs[i]] = []byte(pairs[i+1])
	}
	return data
}

func accessFor(t *testing.T, data map[string][]byte, source string) access {
	t.Helper()
	parsed, err := parseLocation(source)
	if err != nil {
		t.Fatal(err)
	}
	return newFixture().newSession(Request{Credentials: credentialsOf(t, data)}, parsed).transport.access
}

func TestTheLoginForASource(t *testing.T) {
	config := secret(keyDockerConfig, "\ufeff"+`{"auths": {
		"Example.com": {"username": "host", "password": "p"},
		"example.com/team": {"auth": "`+base64.StdEncoding.EncodeToString([]byte("team:p:q\n"))+`"},
		"http://example.com:5000/v2/": {"username": "port", "password": "p"},
		"https://index.docker.io/v1/": {"username": "hub", "password": "p"},
		"token.example.com": {"identitytoken": "refresh"}}}`)
	for source, want := range map[string]login{
		"oci://example.com/web":             {username: "host", password: "p"},
		"oci://example.com:443/teams/web":   {username: "host", password: "p"},
		"https://example.com/charts":        {username: "host", password: "p"},
		"oci://example.com/team/web:1.0":    {username: "team", password: "p:q"},
		"oci://example.com:5000/web":        {username: "port", password: "p"},
		"oci://docker.io/shop/web":          {username: "hub", password: "p"},
		"oci://registry-1.docker.io/shop/w": {username: "hub", password: "p"},
		"oci://token.example.com/web":       {identityToken: "refresh"},
		"oci://example.com:5001/web":        {},
		"oci://other.example.com/web":       {},
	} {
		wantEqual(t, source, accessFor(t, config, source).login, want)
	}
	want := login{username: "u", password: "p"}
	wantEqual(t, "basic", accessFor(t, secret(keyUsername, "u\n", keyPassword, "p\r\n"), "https://example.com").login, want)
	wantEqual(t, "legacy", accessFor(t, secret(keyLegacyDockerConfig, `{"example.com": {"username": "u", "password": "p"}}`), "oci://example.com/web").login, want)
}

func TestWhereALoginMayGo(t *testing.T) {
	config := secret(keyDockerConfig, `{"auths": {
		"registry.example.com": {"username": "u", "password": "p"},
		"auth.example.com": {"username": "u", "password": "p"},
		"other.example.com": {"username": "u", "password": "another"}}}`)
	basic := secret(keyUsername, "u", keyPassword, "p")
	for _, test := range []struct {
		secret         map[string][]byte
		source, target string
		want           bool
	}{
		{config, "oci://registry.example.com/web", "https://REGISTRY.example.com:443", true},
		{config, "oci://registry.example.com/web", "https://auth.example.com", true},
		{config, "oci://registry.example.com/web", "http://auth.example.com", false},
		{config, "oci://registry.example.com/web", "https://other.example.com", false},
		{basic, "oci://registry.example.com/web", "https://auth.example.com", false},
		{basic, "oci://registry.example.com/web", "https://auth.docker.io", false},
		{basic, "oci://docker.io/shop/web", "https://auth.docker.io", true},
		{basic, "https://example.com", "http://example.com", false},
		{basic, "https://example.com", "http://example.com:443", false},
		{basic, "https://example.com", "https://example.com:8443", false},
		{basic, "https://example.com", "https://cdn.example.com", false},
		{basic, "http://example.com", "https://example.com", true},
		{basic, "http://example.com", "https://example.net", false},
		{basic, "http://example.com:8080", "https://example.com", false},
	} {
		target, _ := url.Parse(test.target)
		wantEqual(t, test.source+" to "+test.target, accessFor(t, test.secret, test.source).maySendTo(originOf(target)), test.want)
	}
}

func TestBadSecrets(t *testing.T) {
	for want, data := range map[string]map[string][]byte{
		"it must have .dockerconfigjson": secret("token", password),
		"ca.crt has no PEM certificate":  secret(keyCA, password),
		"is not a Docker config":         secret(keyDockerConfig, `{"auths": `+password),
		"not USERNAME:PASSWORD":          secret(keyDockerConfig, `{"auths": {"example.com": {"auth": "`+password+`"}}}`),
		"credential helpers are not run": secret(keyDockerConfig, `{"auths": {"example.com": {}}, "credsStore": "desktop"}`),
	} {
		_, err := ParseCredentials(data)
		wantError(t, wantType[*InvalidError](t, err), want)
	}
}
