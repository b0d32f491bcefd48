package fetch

import (
	"net/netip"
	"net/url"
	"path"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"fedstack.io/fedstack/test/testkit"
)

func TestPolicyCheck(t *testing.T) {
	policy := listed(t, " https://charts.example.com/team/ ,,oci://Registry.example.com/team", "http://old.example.com:8080\n", "oci://one.example.com/app:v1")
	for want, urls := range map[string][]string{
		"": {
			"https://charts.example.com/team", "https://charts.example.com/team/", "https://charts.example.com/team/a/b?sig=1",
			"HTTPS://CHARTS.example.com:443/team", "https://charts.example.com//team/./a/../b", "https://charts.example.com/other/../team",
			"https://charts.example.com/t%65am/group%2Fproject", "http://old.example.com:8080/anything",
			"oci://registry.example.com/team/web", "oci://registry.example.com/team:1.0", "oci://registry.example.com/team@sha256:00",
			"oci://one.example.com/app:v1",
		},
		"is not an allowed source": {
			"https://charts.example.com", "https://charts.example.com/team-b", "https://charts.example.com/Team", "https://charts.example.com/team:x",
			"https://charts.example.com/team/../other", "https://charts.example.com/team/%2e%2E/other", "https://charts.example.com/team%2Fx",
			"https://charts.example.com/other?/team", "https://charts.example.com/other#/../team", "https://charts.example.com/x?sig=" + password,
			"http://charts.example.com/team", "oci://charts.example.com/team", "https://charts.example.com:8443/team",
			"https://charts.example.com.example.net/team", "https://sub.charts.example.com/team", "http://old.example.com",
			"oci://registry.example.com/team2", "oci://registry.example.com:5000/team", "oci://registry.example.com/team:x/other",
			"oci://one.example.com/app:v2", "oci://one.example.com/app",
		},
		`hides a ".."`: {
			"https://charts.example.com/team/..%2Fother", `https://charts.example.com/team/..\other`,
			"https://charts.example.com/team/..;/other", "https://charts.example.com/team/%252e%252e/other",
		},
		"use secretRef":   {"https://charts.example.com@example.net/team", "https://shop:" + password + "@charts.example.com/team"},
		"must start with": {"file:///team", "charts.example.com/team", ""},
		"has no host":     {"https:///team", "oci://"},
		"malformed":       {"https://shop:" + password + "@charts.example.com:port/"},
	} {
		for _, raw := range urls {
			t.Run(raw, func(t *testing.T) {
				if want == "" {
					wantEqual(t, "error", policy.Check(raw), nil)
				} else {
					wantError(t, policy.Check(raw), want)
				}
			})
		}
	}
}

func TestAnEmptyOrBrokenListAllowsNothingMore(t *testing.T) {
	const source = "https://charts.example.com"
	_ = wantType[*RefusedError](t, Policy{}.Check(source))
	_ = wantType[*RefusedError](t, listed(t, "", " , ").Check(source))
	wantEqual(t, "any URL", AnyURL().Check(source), nil)

	policy, err := ParsePolicy("oci://registry.example.com, *, https://")
	wantError(t, err, "entry 2: the URL must start with")
	wantEqual(t, "the valid entry", policy.Check("oci://registry.example.com/web"), nil)
	_ = wantType[*RefusedError](t, policy.Check(source))
}

func TestWhatIsAllowedIsRequestedUnderThePrefix(t *testing.T) {
	policy := listed(t, "https://charts.example.com/team")
	pieces := rapid.SampledFrom([]string{"/", "/", "/team", "other", "..", ".", "%2e", "%2F", "%5C", "%25", "2e", ";", "?", "#"})
	testkit.Check(t, func(t *rapid.T) {
		raw := "https://charts.example.com/team" + strings.Join(rapid.SliceOfN(pieces, 0, 8).Draw(t, "pieces"), "")
		if policy.Check(raw) != nil {
			return
		}
		source, _ := parseLocation(raw)
		sent, err := url.Parse(source.url(indexFile).String())
		if err != nil || !strings.HasPrefix(path.Clean(strings.ReplaceAll(sent.Path, `\`, "/")), "/team/") {
			t.Fatalf("%s is requested as %s (%v)", raw, sent, err)
		}
	})
}

// These addresses are only classified. None is dialled.
func TestIsPublic(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: "1.1.1.1 172.32.0.1 100.128.0.1 2606:4700::1 ::ffff:1.1.1.1 64:ff9b::101:101 2002:101:101::1",
		false: `127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 169.254.1.1 100.64.0.1 168.63.129.16
			192.0.0.1 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 fe80::1 fe80::1%eth0 fd00::1 fec0::1 ff02::1
			::ffff:127.0.0.1 ::ffff:10.0.0.1 ::127.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1::1 2001::1`,
	} {
		for address := range strings.FieldsSeq(addresses) {
			wantEqual(t, address, isPublic(netip.MustParseAddr(address)), want)
			wantEqual(t, "the dial check of "+address, checkUnlisted("tcp", netip.AddrPortFrom(netip.MustParseAddr(address), 443).String(), nil) == nil, want)
		}
	}
}

func TestAFluxArtifactMayBePrivateButNotLinkLocal(t *testing.T) {
	flux := &transport{fromFlux: true}
	for address, want := range map[string]bool{"10.96.0.9:80": true, "169.254.1.1:80": false, "[fe80::1]:80": false, "[::ffff:169.254.1.1]:80": false} {
		wantEqual(t, address, flux.checkListed("tcp", address, nil) == nil, want)
	}
}
