package remote

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// Proxies are the reverse proxies whose forwarding headers are believed. The zero value believes nobody.
//
// Only X-Forwarded-For and X-Forwarded-Host are read. A proxy passes on the headers that it does not set itself, so
// to fall back on Forwarded or X-Real-IP would let a client choose its own address.
type Proxies struct {
	ranges []netip.Prefix
	// unix is whether whoever connects through a Unix socket is a proxy.
	unix bool
}

// ParseProxies reads addresses, networks such as "10.0.0.0/8", and the word "unix".
func ParseProxies(names []string) (Proxies, error) {
	var p Proxies
	for _, name := range names {
		if strings.TrimSpace(name) == "unix" {
			p.unix = true
			continue
		}
		proxy, err := ParseRange(name)
		if err != nil {
			return Proxies{}, fmt.Errorf("%q is not a proxy's address: %w", name, err)
		}
		if proxy.Bits() == 0 {
			return Proxies{}, fmt.Errorf("%q would let anybody choose their own address: name only your proxies", name)
		}
		p.ranges = append(p.ranges, proxy)
	}
	return p, nil
}

// Address returns host:port of whoever made a request. Behind a proxy, the port is 0.
func (p Proxies) Address(r *http.Request) string {
	if !p.sent(r) {
		return r.RemoteAddr
	}
	// Each proxy appends whom it heard from. All that is left of the last stranger was written by that stranger.
	address := r.RemoteAddr
	hops := strings.Join(r.Header.Values("X-Forwarded-For"), ",")
	for {
		comma := strings.LastIndexByte(hops, ',')
		hop := Host(strings.TrimSpace(hops[comma+1:]))
		if !hop.IsValid() {
			return address
		}
		address = netip.AddrPortFrom(hop, 0).String()
		if comma < 0 || !p.contains(hop) {
			return address
		}
		hops = hops[:comma]
	}
}

// Host returns the host that a browser asked for, which a proxy may have rewritten. It suits a check of the Origin
// header and nothing else: a page cannot forge either, and any other program can forge both.
func (p Proxies) Host(r *http.Request) string {
	if !p.sent(r) {
		return r.Host
	}
	first, _, _ := strings.Cut(r.Header.Get("X-Forwarded-Host"), ",")
	return cmp.Or(strings.TrimSpace(first), r.Host)
}

// sent reports whether a request came straight from one of the proxies.
func (p Proxies) sent(r *http.Request) bool {
	if _, ok := r.Context().Value(http.LocalAddrContextKey).(*net.UnixAddr); ok {
		return p.unix
	}
	return p.contains(Host(r.RemoteAddr))
}

func (p Proxies) contains(host netip.Addr) bool {
	return slices.ContainsFunc(p.ranges, func(proxy netip.Prefix) bool { return proxy.Contains(host) })
}
