package web

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

// policy lets the page run only its own scripts, whatever a player is called, and connect only to its own site and to
// WebTransport, which counts as https.
const policy = "default-src 'self'; connect-src 'self' https://%s:%d; script-src 'self' 'wasm-unsafe-eval'; img-src data:"

// policyHost matches the hosts that a policy can name. An IPv6 address is not one.
var policyHost = regexp.MustCompile(`^[a-z0-9.-]+$`)

// withPolicy adds the content security policy to a site's answers. udp is the host:port in WebTransport's Address.
func withPolicy(config Config, udp string, site http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", fmt.Sprintf(policy, config.dialledHost(udp, r), portOf(udp)))
		site.ServeHTTP(w, r)
	})
}

// dialledHost is where the page that r asks for will dial WebTransport, as a policy writes it.
func (c Config) dialledHost(udp string, r *http.Request) string {
	site := r.Host
	if len(c.Proxies) > 0 { // whoever forges this changes only the policy of their own page
		forwarded, _, _ := strings.Cut(r.Header.Get("X-Forwarded-Host"), ",")
		site = cmp.Or(forwarded, site)
	}
	if hostOf(c.PublicHost) != "" {
		site = udp
	}
	switch host := hostOf(site); {
	case host == "localhost" && site != udp:
		return "127.0.0.1"
	case policyHost.MatchString(host):
		return host
	}
	return "*"
}

func hostOf(address string) string {
	return strings.ToLower((&url.URL{Host: strings.TrimSpace(address)}).Hostname())
}
