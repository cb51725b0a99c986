package send

import (
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/congestion"
	"github.com/archenet/archenet/replication/internal/codec"
	"github.com/archenet/archenet/replication/internal/store"
)

// PeerStats counts what one client has been sent.
type PeerStats struct {
	// SnapshotsSent took SnapshotBytes of payload.
	SnapshotsSent, SnapshotBytes int64
	// HeldBack counts the times that an entity's or a resource's change had to wait for the budget.
	HeldBack int64
	// OverBudget counts the snapshots whose private section alone was more than the budget.
	OverBudget int64
	// DroppedEvents were emitted for the client and will never be heard, whichever side dropped them.
	// A peer counts those that it never sent, and the session adds those that the client reports.
	DroppedEvents int64
}

// Outlet takes a peer's packets. The bytes are only valid during the call.
type Outlet interface {
	SendDatagram(packet []byte)
	SendStream(packet []byte)
}

// Peer is what the server knows that one client has.
type Peer struct {
	// Note is sent with the next private section. It is at most 270 bytes.
	Note []byte
	// Focus is the entity around which the peer sees. While it is zero, the peer sees around each entity that the player
	// owns.
	Focus arche.Entity
	// Locals are the connection's other players.
	Locals []LocalPlayer
	// Away stops snapshots until the player is back.
	Away  bool
	Stats PeerStats
	// Congestion sets the client's rate. A server puts in the one that the player's messages share, before the first snapshot.
	Congestion *congestion.Controller

	player ecs.PlayerID
	outlet Outlet
	prefix byte

	private                         []privateEntity
	privateBase, lastPrivate        store.Version
	privateOnStream, privateWasLong bool
	claims                          claimHashes
	events                          eventQueue
	handovers                       []pendingHandover
	initialSync                     initialSync

	// blocks is what the client has or is being sent, in order of number. plannedAt is the sender's snapshot as of which it is.
	blocks          []peerBlock
	plannedAt       int64
	hasClosedBlocks bool
	past            pastVersions
	priorities      store.Pool[priorities]
	// awake is the blocks that were not still, or had private entities, in the sender's snapshot listedAwakeAt. It is only
	// kept where everyone sees everything.
	awake         []*sharedBlock
	listedAwakeAt int64

	// resources has one for each of [resources.transferable]. transferred has the tails that this snapshot codes them against,
	// and awaitsTransfer is true if it can have no private section until a transfer has arrived.
	resources      []peerResource
	transferred    []codec.Transferred
	awaitsTransfer bool

	// datagrams and streamed are the packets that await an ack, oldest first.
	datagrams, streamed []*sentPacket
	packets             store.Pool[sentPacket]
	log                 blockLog
	sequence            int64
	streamAcked         uint64
	loss                fragmentLoss
	streamBytes         int
	snapshot            int64
	// ackedSnapshot is the snapshot of the newest acknowledged datagram.
	ackedSnapshot int64
	lastAck       time.Time
	parsed        ack
	// longKeptSince is the oldest tick whose long-kept versions the client is sure to still have.
	longKeptSince int64
	// lastSend is when a snapshot was last due, and interval how long after that the next is.
	lastSend time.Time
	interval time.Duration

	// The rest is about the snapshot that is being sent. sight and sights are only used with a rule, and draft with the game's weights.
	newPrivate  store.Version
	sentPrivate bool
	// foci has each player's in turn, which end at the index in fociEnds. sights has one for each player.
	foci     [][3]float32
	fociEnds []int
	sight    []sighting
	sights   [][]sighting
	draft    *draft
	// Its packets are those from firstPacket to endPacket in outbox, which is nil if there are none.
	outbox                 *outbox
	firstPacket, endPacket int
}

// seek returns the index of the first block, from an index on, whose number is at least this one.
func (p *Peer) seek(from int, number uint64) int {
	blocks := p.blocks
	if from == len(blocks) || blocks[from].number >= number {
		return from
	}
	// Numbers differ, so the block is no further than this. It is often just there, as most worlds have few gaps.
	end := from + int(min(number-blocks[from].number, uint64(len(blocks)-from)))
	if blocks[end-1].number < number {
		return end
	}
	for from < end {
		if middle := (from + end) / 2; blocks[middle].number < number {
			from = middle + 1
		} else {
			end = middle
		}
	}
	return from
}

func (p *Peer) findBlock(number uint64) *peerBlock {
	at := p.seek(0, number)
	if at == len(p.blocks) || p.blocks[at].number != number {
		return nil
	}
	return &p.blocks[at]
}

// Sees reports whether the entity was present for this client at its last snapshot.
func (p *Peer) Sees(id ecs.NetID) bool {
	pb := p.findBlock(store.BlockOf(id))
	return pb != nil && pb.visible&store.BitOf(id) != 0
}

// saw reports whether the entity was present for this client in either of its last two snapshots.
func (p *Peer) saw(id ecs.NetID) bool {
	pb := p.findBlock(store.BlockOf(id))
	return pb != nil && (pb.visible|pb.wasVisible)&store.BitOf(id) != 0
}

// Sequences returns the number of the newest datagram that has been sent, the newest that an ack has named, and how long
// the client had held that one.
//
// Internal: games do not need this.
func (p *Peer) Sequences() (sent, acked int64, held time.Duration) {
	return p.sequence, p.parsed.newest, p.parsed.delay
}

// AckedTick returns the tick of the newest private section that the client has acknowledged, or zero.
//
// Internal: games do not need this.
func (p *Peer) AckedTick() int64 { return p.privateBase.Tick }

// RoundTrip returns the smoothed round trip and its mean deviation.
func (p *Peer) RoundTrip() (mean, deviation time.Duration) { return p.Congestion.RoundTrip() }

// Rate returns the bytes a second that this client may be sent now.
func (p *Peer) Rate() int { return int(p.Congestion.Rate()) }

// SetBudget limits the client to this many bytes of payload a second.
func (p *Peer) SetBudget(bytesPerSecond int) { p.Congestion.SetLimit(float64(bytesPerSecond)) }
