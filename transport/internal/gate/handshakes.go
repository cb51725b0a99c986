// Package gate is what every listener asks before a handshake: whether its address has had its share, and whether its
// page's origin may connect.
package gate

import (
	"maps"
	"net/netip"
	"time"

	"github.com/archenet/archenet/internal/ratelimit"
	"github.com/archenet/archenet/internal/remote"
	"github.com/archenet/archenet/transport/internal/peer"
)

// Handshakes holds each network to Limits.HandshakesPerAddress, at once and in a second. Use it under the listener's
// lock, and only for an address that has been proved, or a forger could use up somebody else's share.
type Handshakes struct {
	limit          int
	limitsLoopback bool
	networks       map[netip.Prefix]*network
	swept          time.Time
}

// network is the handshakes of one IPv4 address or IPv6 /64.
type network struct {
	underWay int
	begun    ratelimit.Bucket
}

// NewHandshakes takes the limits as the game gave them, with no defaults filled in.
func NewHandshakes(limits peer.Limits) *Handshakes {
	return &Handshakes{
		limit: limits.For(peer.Server).HandshakesPerAddress, limitsLoopback: limits.HandshakesPerAddress > 0,
		networks: map[netip.Prefix]*network{},
	}
}

// Begin counts a handshake until [Handshakes.End]. If it reports false, drop the handshake as peer.AddressLimit.
// A host that is not valid has no limit.
func (h *Handshakes) Begin(now time.Time, host netip.Addr) bool {
	from := remote.Network(host)
	if !from.IsValid() || remote.IsLoopback(from) && !h.limitsLoopback {
		return true
	}
	rate := ratelimit.Rate{PerSecond: float64(h.limit), Burst: float64(h.limit)}
	if now.Sub(h.swept) > time.Second {
		h.swept = now
		maps.DeleteFunc(h.networks, func(_ netip.Prefix, n *network) bool {
			return n.underWay == 0 && n.begun.Tokens(now, rate) == rate.Burst
		})
	}
	n := h.networks[from]
	if n == nil {
		n = &network{}
		h.networks[from] = n
	}
	if n.underWay >= h.limit || !n.begun.Allow(now, rate) {
		return false
	}
	n.underWay++
	return true
}

// End is called once for each handshake that began, however it went.
func (h *Handshakes) End(host netip.Addr) {
	if n := h.networks[remote.Network(host)]; n != nil {
		n.underWay--
	}
}
