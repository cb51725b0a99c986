package transport

import (
	"context"
	"net/netip"
	"time"

	"github.com/archenet/archenet/transport/internal/handshake"
	"github.com/archenet/archenet/transport/internal/socket"
)

// arrival is a client that has returned its cookie and is in its TLS handshake.
type arrival struct {
	id      uint64
	path    socket.Path
	began   time.Time
	pipe    *handshake.Pipe
	abandon context.CancelFunc
}

// arrivals are a listener's handshakes in flight.
type arrivals struct {
	byID map[uint64]*arrival
	held map[netip.Prefix]int
}

func newArrivals() arrivals { return arrivals{map[uint64]*arrival{}, map[netip.Prefix]int{}} }

func (s arrivals) add(a *arrival) {
	s.byID[a.id] = a
	s.held[network(a.path.Remote)]++
}

func (s arrivals) remove(a *arrival) {
	delete(s.byID, a.id)
	if s.held[network(a.path.Remote)]--; s.held[network(a.path.Remote)] == 0 {
		delete(s.held, network(a.path.Remote))
	}
}

// evictFor abandons the oldest handshake of the network that holds the most, if that is fair to it.
// So one host that returns its cookies and then stalls cannot keep everybody else out.
func (s arrivals) evictFor(from netip.AddrPort) bool {
	var greediest netip.Prefix
	most := s.held[network(from)] + 1
	for holder, count := range s.held {
		if count > most {
			greediest, most = holder, count
		}
	}
	if !greediest.IsValid() {
		return false
	}
	var oldest *arrival
	for _, a := range s.byID {
		if network(a.path.Remote) == greediest && (oldest == nil || a.began.Before(oldest.began)) {
			oldest = a
		}
	}
	oldest.abandon()
	s.remove(oldest)
	return true
}

// network is what one subscriber usually holds: an IPv4 address, or an IPv6 /64.
func network(address netip.AddrPort) netip.Prefix {
	prefix, _ := address.Addr().Prefix(min(address.Addr().BitLen(), 64)) // the length always suits the family
	return prefix
}
