package transport

import (
	"context"
	"net/netip"
	"time"

	"github.com/archenet/archenet/transport/internal/handshake"
	"github.com/archenet/archenet/transport/internal/socket"
)

// pendingHandshake is a client that has returned its cookie and is in its TLS handshake.
type pendingHandshake struct {
	id     uint64
	path   socket.Path
	began  time.Time
	pipe   *handshake.Pipe
	cancel context.CancelFunc
}

// pendingHandshakes are a listener's handshakes that have not finished.
type pendingHandshakes struct {
	byID      map[uint64]*pendingHandshake
	perSubnet map[netip.Prefix]int
}

func newPendingHandshakes() pendingHandshakes {
	return pendingHandshakes{map[uint64]*pendingHandshake{}, map[netip.Prefix]int{}}
}

func (s pendingHandshakes) add(h *pendingHandshake) {
	s.byID[h.id] = h
	s.perSubnet[subnet(h.path.Remote)]++
}

func (s pendingHandshakes) remove(h *pendingHandshake) {
	delete(s.byID, h.id)
	s.perSubnet[subnet(h.path.Remote)]--
	if s.perSubnet[subnet(h.path.Remote)] == 0 {
		delete(s.perSubnet, subnet(h.path.Remote))
	}
}

// evictFor makes room for a newcomer, and reports whether it could. It cancels the oldest handshake of the subnet
// that has the most, if that is at least two more than the newcomer's subnet has.
// So one host that returns its cookies and then stalls cannot keep everybody else out.
func (s pendingHandshakes) evictFor(from netip.AddrPort) bool {
	var busiest netip.Prefix
	most := s.perSubnet[subnet(from)] + 1
	for other, count := range s.perSubnet {
		if count > most {
			busiest, most = other, count
		}
	}
	if !busiest.IsValid() {
		return false
	}
	var oldest *pendingHandshake
	for _, h := range s.byID {
		if subnet(h.path.Remote) == busiest && (oldest == nil || h.began.Before(oldest.began)) {
			oldest = h
		}
	}
	oldest.cancel()
	s.remove(oldest)
	return true
}

// subnet is what one subscriber usually holds: an IPv4 address, or an IPv6 /64.
func subnet(address netip.AddrPort) netip.Prefix {
	prefix, _ := address.Addr().Prefix(min(address.Addr().BitLen(), 64)) // the length always suits the family
	return prefix
}
