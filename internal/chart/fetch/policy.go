package fetch

import (
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// Policy says where a namespace may fetch from. The zero value allows nothing.
type Policy struct {
	anyURL   bool
	prefixes []location
}

// AnyURL returns the policy of a namespace with cluster access.
func AnyURL() Policy {
	return Policy{anyURL: true}
}

// ParsePolicy allows the URL prefixes in comma-separated lists. If an entry is not valid, it returns an error
// for the first such entry, together with a policy of the valid ones.
func ParsePolicy(lists ...string) (Policy, error) {
	var policy Policy
	var first error
	for _, list := range lists {
		for i, entry := range strings.Split(list, ",") {
			if strings.TrimSpace(entry) == "" {
				continue
			}
			if prefix, err := parseLocation(entry); err == nil {
				policy.prefixes = append(policy.prefixes, prefix)
			} else if first == nil {
				first = fmt.Errorf("entry %d: %w", i+1, err)
			}
		}
	}
	return policy, first
}

// Check returns a *RefusedError if the policy does not allow a member's URL, and an *InvalidError if it is not
// valid. It does no I/O.
func (p Policy) Check(rawURL string) error {
	source, err := parseLocation(rawURL)
	if err == nil && !p.allows(source) {
		return &RefusedError{URL: source.String()}
	}
	return err
}

func (p Policy) allows(l location) bool {
	return p.anyURL || slices.ContainsFunc(p.prefixes, func(prefix location) bool {
		return prefix.origin == l.origin && (startsWith(l.segments, prefix.segments) || startsWith(l.withoutReference(), prefix.segments))
	})
}

func startsWith(segments, prefix []string) bool {
	return len(segments) >= len(prefix) && slices.Equal(segments[:len(prefix)], prefix)
}

// lists reports whether a request may go to u even if its address is private. A registry's API and token service
// are not under the path of an oci:// prefix, so in a fetch from a registry that prefix lists its host and port.
func (p Policy) lists(u *url.URL, forRegistry bool) bool {
	if p.anyURL {
		return true
	}
	l, err := locationOf(u)
	if err != nil {
		return false
	}
	// The URL is sent as it is, and a server may not clean its path as we do.
	if p.allows(l) && !slices.Contains(strings.Split(u.Path, "/"), "..") {
		return true
	}
	return forRegistry && slices.ContainsFunc(p.prefixes, func(prefix location) bool {
		return prefix.scheme == schemeOCI && originOf(&url.URL{Scheme: l.scheme, Host: prefix.hostAsWritten}) == l.origin
	})
}

// isPublic reports whether an address is on the internet, as opposed to the hub's machine or its networks.
func isPublic(address netip.Addr) bool {
	address = address.Unmap().WithZone("")
	in := func(prefix string) bool { return netip.MustParsePrefix(prefix).Contains(address) }
	octets := address.As16()
	switch {
	case in("64:ff9b::/96"): // NAT64
		return isPublic(netip.AddrFrom4([4]byte(octets[12:])))
	case in("2002::/16"): // 6to4
		return isPublic(netip.AddrFrom4([4]byte(octets[2:6])))
	case address.Is6():
		return in("2000::/3") && !in("2001::/32") // Teredo
	}
	return address.IsGlobalUnicast() && !address.IsPrivate() && !slices.ContainsFunc([]string{
		"0.0.0.0/8",
		"100.64.0.0/10",    // shared address space: pod networks, and a cloud's metadata service
		"168.63.129.16/32", // Azure's host agent
		"192.0.0.0/24",     // protocol assignments
		"198.18.0.0/15",    // benchmarking, and some pod networks
		"240.0.0.0/4",      // reserved, and some pod networks
	}, in)
}
