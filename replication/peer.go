package replication

import (
	"cmp"
	"math/bits"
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
	// Note rides with the next private section. It is at most [MaxNote] bytes.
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
	links                    []*blockLink

	// datagrams and streamed are the packets that await an ack, oldest first.
	datagrams, streamed []*flight
	spare               []*flight
	sequence            int64
	streamAcked         uint64
	streamBytes         int
	snapshot            int64
	// ackedSnapshot is the snapshot of the newest acknowledged datagram.
	ackedSnapshot int64
	lastAck       time.Time
	parsed        ack

	pace pace
}

// blockLink is what one client has of one block.
type blockLink struct {
	number uint64
	serial int64
	base   version
	// past is the acknowledged versions before base, oldest first. They give a trend.
	past []version
	// older has the baselines of the entities in olderMask, which base held back.
	older     *[blockSize]version
	olderMask uint64
	// visible is who was present in this snapshot, and wasVisible in the one before. left have been absent since base.
	visible, wasVisible, left uint64
	// occupied is the newest tick at which any entity was present.
	occupied int64
	// A block on the stream is not sent again until it is acknowledged.
	onStream bool

	waiting     *[blockSize]float32
	selfWaiting float32
}

func (l *blockLink) usable(v version) bool {
	return v.serial != 0 && l.serial-v.serial < usableVersions
}

// baselines picks the base, and an earlier version about as far before it as it is before tick.
func (l *blockLink) baselines(tick int64) baselines {
	if !l.usable(l.base) || l.base.present == 0 {
		return baselines{}
	}
	age := tick - l.base.tick
	for len(l.past) > 0 && (!l.usable(l.past[0]) || len(l.past) > 1 && l.base.tick-l.past[1].tick >= age) {
		l.dropPast()
	}
	if len(l.past) == 0 {
		return newBaselines(tick, l.base, version{})
	}
	return newBaselines(tick, l.base, l.past[0])
}

func (l *blockLink) dropPast() {
	l.past[0].page.release()
	l.past = slices.Delete(l.past, 0, 1)
}

func (l *blockLink) olderOf(bit uint64) (version, bool) {
	if l.olderMask&bit == 0 {
		return version{}, false
	}
	v := l.older[bits.TrailingZeros64(bit)]
	return v, l.usable(v)
}

func (l *blockLink) dropOlder(set uint64) {
	for rest := set & l.olderMask; rest != 0; rest &= rest - 1 {
		l.older[bits.TrailingZeros64(rest)].replace(version{})
	}
	l.olderMask &^= set
}

// acknowledge makes v the baseline, unless a newer one is.
func (l *blockLink) acknowledge(v version) {
	if v.serial <= l.base.serial {
		return
	}
	l.dropOlder(v.sent | ^v.present)
	for rest := l.base.sent & v.present &^ v.sent; rest != 0; rest &= rest - 1 {
		if l.older == nil {
			l.older = new([blockSize]version)
		}
		l.older[bits.TrailingZeros64(rest)].replace(l.base)
		l.olderMask |= rest & -rest
	}
	if l.base.sent != 0 && l.base.page.trending {
		l.base.page.hold()
		l.past = append(l.past, l.base)
	}
	l.left &= v.present &^ v.returned
	l.base.replace(v)
}

func (l *blockLink) close() {
	l.dropOlder(^uint64(0))
	for len(l.past) > 0 {
		l.dropPast()
	}
	l.base.replace(version{})
	// Acks still in flight must not revive it.
	l.base.serial = l.serial
}

func (p *Peer) link(number uint64) *blockLink {
	at, found := slices.BinarySearchFunc(p.links, number, func(l *blockLink, n uint64) int { return cmp.Compare(l.number, n) })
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
