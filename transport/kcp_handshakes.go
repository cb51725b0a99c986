package transport

import (
	"context"
	"net/netip"
	"time"

	"github.com/archenet/archenet/internal/remote"
	"github.com/archenet/archenet/transport/internal/gate"
	"github.com/archenet/archenet/transport/internal/handshake"
	"github.com/archenet/archenet/transport/internal/peer"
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
	byAddress *gate.Handshakes
}

func newPendingHandshakes(limits peer.Limits) pendingHandshakes {
	return pendingHandshakes{map[uint64]*pendingHandshake{}, map[netip.Prefix]int{}, gate.NewHandshakes(limits)}
}

// reserve finds a place for one more handshake, of which there may be limit, or returns the reason to drop it.
func (s pendingHandshakes) reserve(from netip.AddrPort, limit int) (peer.DropReason, bool) {
	isFull := len(s.byID) >= limit
	var evicted *pendingHandshake
	if isFull {
		evicted = s.toEvictFor(from)
	}
	if isFull && evicted == nil {
		return peer.HandshakeLimit, false
	}
	if !s.byAddress.Begin(time.Now(), from.Addr()) {
		return peer.AddressLimit, false
	}
	if isFull {
		evicted.cancel()
		s.remove(evicted)
	}
	return 0, true
}

func (s pendingHandshakes) add(h *pendingHandshake) {
	s.byID[h.id] = h
	s.perSubnet[subnet(h.path.Remote)]++
}

func (s pendingHandshakes) remove(h *pendingHandshake) {
	delete(s.byID, h.id)
	s.byAddress.End(h.path.Remote.Addr())
	s.perSubnet[subnet(h.path.Remote)]--
	if s.perSubnet[subnet(h.path.Remote)] == 0 {
		delete(s.perSubnet, subnet(h.path.Remote))
	}
}

// toEvictFor returns the handshake that must make way for a newcomer, or nil. That is the oldest of the subnet
// that has the most, if that is at least two more than the newcomer's subnet has.
// So one host that returns its cookies and then stalls cannot keep everybody else out.
func (s pendingHandshakes) toEvictFor(from netip.AddrPort) *pendingHandshake {
	var busiest netip.Prefix
	most := s.perSubnet[subnet(from)] + 1
	for other, count := range s.perSubnet {
		if count > most {
			busiest, most = other, count
		}
	}
	if !busiest.IsValid() {
		return nil
	}
	var oldest *pendingHandshake
	for _, h := range s.byID {
		if subnet(h.path.Remote) == busiest && (oldest == nil || h.began.Before(oldest.began)) {
			oldest = h
		}
	}
	return oldest
}

func subnet(address netip.AddrPort) netip.Prefix { return remote.Network(address.Addr()) }
