package replication

import (
	"cmp"
	"slices"
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
)

// PeerStats counts what one client has been sent.
type PeerStats struct {
	// SnapshotsSent took SnapshotBytes of payload.
	SnapshotsSent, SnapshotBytes int64
	// HeldBack counts the times that an entity's change had to wait for the budget.
	HeldBack int64
	// OverBudget counts the snapshots whose private section alone was more than the budget.
	OverBudget int64
	// DroppedEvents were never acknowledged, and are no longer repeated.
	DroppedEvents int64
}

// Outlet takes a peer's packets. The bytes are only valid during the call.
type Outlet interface {
	SendDatagram(packet []byte)
	SendStream(packet []byte)
}

// Peer is what the server knows that one client has.
type Peer struct {
	// Note rides with the next private section. It is at most 15 bytes.
	Note []byte
	// Focus is the centre of the peer's interest. While it is zero, each entity that the player owns is one.
	Focus arche.Entity
	// Away stops snapshots until the player is back.
	Away  bool
	Stats PeerStats

	player ecs.PlayerID
	outlet Outlet
	prefix byte

	private                  []privateEntity
	privateBase, lastPrivate version
	privateOnStream          bool
	events                   Events
	handovers                []Handover
	links                    []*blockLink

	// datagrams and streamed are the packets that await an ack, oldest first.
	datagrams, streamed []*flight
	flights             pool[flight]
	sequence            int64
	streamAcked         uint64
	// lastDatagrams is how many the last snapshot took.
	lastDatagrams int
	// brokenPackets counts the fragmented packets that have been lost since one arrived.
	brokenPackets int
	streamBytes   int
	snapshot      int64
	// ackedSnapshot is the snapshot of the newest acknowledged datagram.
	ackedSnapshot int64
	lastAck       time.Time
	parsed        ack

	pace pace
	// rationed is true if the last snapshot did not fit the budget.
	rationed bool
}

func (p *Peer) search(number uint64) (int, bool) {
	// Where everything is in sight, the numbers usually have no gap.
	if len(p.links) > 0 {
		if at := number - p.links[0].number; at < uint64(len(p.links)) && p.links[at].number == number {
			return int(at), true
		}
	}
	return slices.BinarySearchFunc(p.links, number, func(l *blockLink, n uint64) int { return cmp.Compare(l.number, n) })
}

func (p *Peer) link(number uint64) *blockLink {
	at, found := p.search(number)
	if !found {
		return nil
	}
	return p.links[at]
}

// Sees reports whether the entity was present for this client at its last snapshot.
func (p *Peer) Sees(id ecs.NetID) bool {
	l := p.link(blockOf(id))
	return l != nil && l.visible&bitOf(id) != 0
}

func (p *Peer) saw(id ecs.NetID) bool {
	l := p.link(blockOf(id))
	return l != nil && (l.visible|l.wasVisible)&bitOf(id) != 0
}

// RoundTrip returns the smoothed round trip and its mean deviation.
func (p *Peer) RoundTrip() (mean, deviation time.Duration) { return p.pace.roundTrip, p.pace.deviation }

// Rate returns the bytes a second that this client may be sent now.
func (p *Peer) Rate() int { return int(p.pace.rate) }

// SetBudget limits the client to this many bytes of payload a second.
func (p *Peer) SetBudget(bytesPerSecond int) { p.pace.setLimit(float64(bytesPerSecond)) }
