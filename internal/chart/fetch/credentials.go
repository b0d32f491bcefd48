package fetch

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// The keys of a Secret that are read.
const (
	keyDockerConfig       = ".dockerconfigjson"
	keyLegacyDockerConfig = ".dockercfg"
	keyUsername           = "username"
	keyPassword           = "password"
	keyCA                 = "ca.crt"
)

// Docker Hub's API and its token service each have a host of their own.
const (
	dockerHub      = "docker.io"
	dockerHubAPI   = "registry-1.docker.io"
	dockerHubRealm = "auth.docker.io"
)

// Credentials are what a member's secretRef holds. The zero value is anonymous, and trusts the system's CAs.
type Credentials struct {
	// basic is for whichever host the member names.
	basic login
	// entries are a Docker config's, sorted.
	entries []dockerEntry
	ca      string
}

type login struct {
	username, password string
	// identityToken is an OAuth2 refresh token.
	identityToken string
}

type dockerEntry struct {
	host  string
	path  []string
	login login
}

// ParseCredentials reads the data of a Docker config or basic-auth Secret. Either may have a ca.crt, and so may a
// Secret with nothing else. Its errors are *InvalidError, and quote no value.
func ParseCredentials(data map[string][]byte) (Credentials, error) {
	credentials := Credentials{ca: string(data[keyCA])}
	if credentials.ca != "" && !x509.NewCertPool().AppendCertsFromPEM(data[keyCA]) {
		return Credentials{}, invalid("%s has no PEM certificate", keyCA)
	}
	var err error
	switch {
	case len(data[keyDockerConfig]) > 0:
		credentials.entries, err = parseDockerConfig(keyDockerConfig, data[keyDockerConfig])
	case len(data[keyLegacyDockerConfig]) > 0:
		credentials.entries, err = parseDockerConfig(keyLegacyDockerConfig, data[keyLegacyDockerConfig])
	case len(data[keyUsername]) > 0 || len(data[keyPassword]) > 0:
		// A value that was read from a file ends in a newline, which basic authentication does not allow.
		credentials.basic = login{
			username: strings.TrimRight(string(data[keyUsername]), "\r\n"),
			password: strings.TrimRight(string(data[keyPassword]), "\r\n"),
		}
	case credentials.ca == "":
		err = invalid("it must have %s, or %s and %s, or %s", keyDockerConfig, keyUsername, keyPassword, keyCA)
	}
	if err != nil {
		return Credentials{}, err
	}
	return credentials, nil
}

func parseDockerConfig(key string, content []byte) ([]dockerEntry, error) {
	var config struct {
		Auths map[string]struct {
			Username      string `json:"username"`
			Password      string `json:"password"`
			Auth          string `json:"auth"`
			IdentityToken string `json:"identitytoken"`
		} `json:"auths"`
	}
	content = bytes.TrimPrefix(content, []byte("\ufeff"))
	if key == keyLegacyDockerConfig {
		content = slices.Concat([]byte(`{"auths":`), content, []byte("}"))
	}
	if json.Unmarshal(content, &config) != nil {
		return nil, invalid("%s is not a Docker config in JSON", key)
	}
	var entries []dockerEntry
	for _, server := range slices.Sorted(maps.Keys(config.Auths)) {
		auth := config.Auths[server]
		entry := dockerEntry{login: login{username: auth.Username, password: auth.Password, identityToken: auth.IdentityToken}}
		if auth.Auth != "" {
			decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(auth.Auth, "=\r\n"))
			username, password, found := strings.Cut(strings.TrimRight(string(decoded), "\r\n"), ":")
			if err != nil || !found {
				return nil, invalid("%s has an auth that is not USERNAME:PASSWORD in base64", key)
			}
			entry.login.username, entry.login.password = username, password
		}
		if entry.host, entry.path = parseServer(server); entry.login != (login{}) {
			entries = append(entries, entry)
		}
	}
	if len(entries) == 0 {
		return nil, invalid("%s has no login under auths, and credential helpers are not run", key)
	}
	return entries, nil
}

// parseServer reads a key of a Docker config, such as "example.com/team" or "https://index.docker.io/v1/".
func parseServer(server string) (host string, path []string) {
	if _, rest, found := strings.Cut(server, "://"); found {
		server = rest
	}
	host, rest, _ := strings.Cut(server, "/")
	path = strings.FieldsFunc(rest, func(r rune) bool { return r == '/' })
	if len(path) > 0 && (path[0] == "v1" || path[0] == "v2") {
		path = path[1:]
	}
	return apiHost(strings.ToLower(host)), path
}

func apiHost(host string) string {
	if host == dockerHub || host == "index."+dockerHub {
		return dockerHubAPI
	}
	return host
}

// access is the part of some Credentials that applies to one source.
type access struct {
	login login
	// server is where the source's requests go.
	server origin
	// realms are other hosts whose token service may get the login.
	realms []string
	ca     string
}

func (c Credentials) accessTo(server origin, path []string) access {
	found := access{login: c.basic, server: server, ca: c.ca}
	longest := -1
	for _, entry := range c.entries {
		if server.hasHost(entry.host) && startsWith(path, entry.path) && len(entry.path) > longest {
			found.login, longest = entry.login, len(entry.path)
		}
	}
	if found.login == (login{}) {
		return found
	}
	// Only an entry with the same login counts. Otherwise one registry could ask for a token to another.
	for _, entry := range c.entries {
		if entry.login == found.login && !server.hasHost(entry.host) {
			found.realms = append(found.realms, entry.host)
		}
	}
	if server.hasHost(dockerHubAPI) {
		found.realms = append(found.realms, dockerHubRealm)
	}
	return found
}

// hasHost compares with a HOST or HOST:PORT that has no scheme.
func (o origin) hasHost(host string) bool {
	return o == originOf(&url.URL{Scheme: o.scheme, Host: host})
}

// maySendTo reports whether a request to target may carry the login, or a token that was given for it.
func (a access) maySendTo(target origin) bool {
	if a.server.scheme == schemeHTTPS && target.scheme != schemeHTTPS {
		return false
	}
	upgraded := a.server.hasHost(target.host) && target.scheme == schemeHTTPS && target.hasHost(a.server.host)
	return target == a.server || upgraded || slices.ContainsFunc(a.realms, target.hasHost)
}
