package fetch

import (
	"cmp"
	"net"
	"net/url"
	"slices"
	"strings"

	"fedstack.io/fedstack/internal/util/text"
)

const (
	schemeHTTP  = "http"
	schemeHTTPS = "https"
	schemeOCI   = "oci"
)

// origin is a scheme, a host in lower case, and a port that is never empty.
type origin struct {
	scheme, host, port string
}

func originOf(u *url.URL) origin {
	return origin{scheme: u.Scheme, host: strings.ToLower(u.Hostname()), port: cmp.Or(u.Port(), defaultPort(u.Scheme))}
}

func defaultPort(scheme string) string {
	if scheme == schemeHTTP {
		return "80"
	}
	return "443"
}

// authority is the host, with the port unless it is the default.
func (o origin) authority() string {
	return strings.TrimSuffix(net.JoinHostPort(o.host, o.port), ":"+defaultPort(o.scheme))
}

func (o origin) String() string {
	return text.Line(o.scheme + "://" + o.authority())
}

// location is a URL with a cleaned path. Requests are made from it, so what was matched is what is asked for.
type location struct {
	origin
	// hostAsWritten keeps a default port, which matters to a registry that is reached over plain HTTP.
	hostAsWritten string
	// segments are not escaped. One may contain a slash, as a GitLab project's name does.
	segments []string
	query    string
}

// parseLocation does not quote the URL in its errors, since it may contain a password.
func parseLocation(raw string) (location, error) {
	u, err := url.Parse(strings.TrimSpace(raw))
	if err != nil {
		return location{}, invalid("the URL is malformed")
	}
	return locationOf(u)
}

func locationOf(u *url.URL) (location, error) {
	switch {
	case u.Scheme != schemeHTTP && u.Scheme != schemeHTTPS && u.Scheme != schemeOCI:
		return location{}, invalid("the URL must start with https://, http:// or oci://")
	case u.Hostname() == "":
		return location{}, invalid("the URL has no host")
	case u.User != nil:
		return location{}, invalid("the URL must not contain a user name or a password: use secretRef")
	}
	parsed := location{origin: originOf(u), hostAsWritten: strings.ToLower(u.Host), query: u.RawQuery}
	for escaped := range strings.SplitSeq(u.EscapedPath(), "/") {
		segment, err := url.PathUnescape(escaped)
		switch {
		case segment == "..":
			parsed.segments = parsed.segments[:max(len(parsed.segments)-1, 0)]
		case err != nil || hidesParent(segment):
			return location{}, invalid(`the URL's path hides a ".." in one of its segments`)
		case segment != "" && segment != ".":
			parsed.segments = append(parsed.segments, segment)
		}
	}
	return parsed, nil
}

// hidesParent reports whether some server could read ".." in a segment: after decoding a slash, taking a backslash
// for one, dropping a ";parameter", or decoding twice.
func hidesParent(segment string) bool {
	if again, err := url.PathUnescape(segment); err == nil {
		segment = again
	}
	return slices.Contains(strings.FieldsFunc(segment, func(r rune) bool { return strings.ContainsRune(`/\;`, r) }), "..")
}

// url returns the location, with more segments if any are given.
func (l location) url(more ...string) *url.URL {
	u := &url.URL{Scheme: l.scheme, Host: l.authority(), RawQuery: l.query}
	for _, segment := range slices.Concat(l.segments, more) {
		u.Path += "/" + segment
		u.RawPath += "/" + url.PathEscape(segment)
	}
	return u
}

// String leaves out the query, which may be a credential.
func (l location) String() string {
	l.query = ""
	return text.Line(l.url().String())
}

// withoutReference returns the segments less an OCI tag or digest.
func (l location) withoutReference() []string {
	if l.scheme != schemeOCI || len(l.segments) == 0 {
		return l.segments
	}
	last := len(l.segments) - 1
	name, _, _ := strings.Cut(l.segments[last], "@")
	name, _, _ = strings.Cut(name, ":")
	return append(l.segments[:last:last], name)
}
