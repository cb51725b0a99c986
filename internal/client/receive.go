package client

import (
	"errors"
	"fmt"
	"math"
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/clock"
	"github.com/archenet/archenet/internal/migrate"
	"github.com/archenet/archenet/internal/pipeline"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/internal/resource"
	"github.com/archenet/archenet/internal/simulation"
	"github.com/archenet/archenet/replication"
	"github.com/archenet/archenet/transport"
)

// Receive is the client's stage "receive". It reads the server's packets, and brings the watched entities up to the
// newest snapshot. What must be reconciled goes into the resource [replication.Received].
type Receive[I any] struct {
	pipeline.Stateless
	// ServerBuild returns how to read a server with another description of the game, or why that cannot be done.
	ServerBuild func([]protocol.SchemaEntry) (*migrate.Build, error)
	// WentBack is called when the match has gone back to a save, once the world has been cleared.
	WentBack func()

	sim        *simulation.Simulation
	connection *Connection
	level      *Level
	timing     *Timing
	mail       *Mail
	uplink     *Uplink[I]
	received   replication.Received

	// knownTick is a tick that the server was at, at the time knownAt. The wire's short ticks are rebuilt from it.
	knownTick int64
	knownAt   time.Time
	// firstReady is the local time at which the client first said that it was ready for snapshots, if wasReady.
	firstReady float64
	wasReady   bool
	// lastReady was sent at lastReadyAt.
	lastReady   protocol.Ready
	lastReadyAt time.Time
	// arrivedTick is that of the newest snapshot to come in this frame, or zero.
	arrivedTick int64
	// downLoss has been given the receiver's counts up to lossCounted.
	downLoss    clock.Loss
	lossCounted replication.ReceiverStats
}

// NewReceive returns the stage, which handles all that comes over the connection.
func NewReceive[I any](sim *simulation.Simulation, connection *Connection, level *Level, timing *Timing, mail *Mail, uplink *Uplink[I]) *Receive[I] {
	r := &Receive[I]{sim: sim, connection: connection, level: level, timing: timing, mail: mail, uplink: uplink}
	connection.handler = r
	simulation.PutResource(sim.World.World, &r.received)
	return r
}

func (r *Receive[I]) Update(*arche.World) {
	t := r.timing
	isFirstFrame := t.origin.IsZero()
	t.beginFrame(r.sim.Frame.Now)
	if isFirstFrame {
		// The welcome may have come by another clock, in Dial.
		r.knownAt = t.now
	}
	r.received = replication.Received{}
	r.connection.update(t.now)
	r.mail.flush()
	if !r.loadLevel() {
		return
	}
	r.reportMissedEvents()
	r.measureDownlink()
	r.received.Changed, r.received.Snapshot = r.level.Mirror.Apply()
	if r.received.Snapshot != nil {
		r.takeFeedback(r.received.Snapshot)
	}
	t.Clock.Update(t.local)
}

// loadLevel has the game load the server's level, and reports whether it has.
func (r *Receive[I]) loadLevel() bool {
	l := r.level
	if l.loaded || !r.connection.IsAdmitted() {
		return l.loaded
	}
	if l.Load != nil && !l.Load(l.name) {
		return false
	}
	l.loaded = true
	r.sendReady()
	if !r.wasReady {
		r.firstReady, r.wasReady = r.timing.local, true
	}
	return true
}

func (r *Receive[I]) sendReady() {
	if conn := r.connection.current; conn != nil {
		r.lastReady, r.lastReadyAt = r.level.ready(), r.timing.now
		ready := r.lastReady
		ready.Inputs = uint64(r.uplink.sequence)
		protocol.ReadyCodec.Send(conn, ready)
	}
}

// reportMissedEvents tells the server of events that will never be heard, at most once a second.
func (r *Receive[I]) reportMissedEvents() {
	if r.level.ready() != r.lastReady && r.timing.now.Sub(r.lastReadyAt) >= time.Second {
		r.sendReady()
	}
}

func (r *Receive[I]) startLevel(next protocol.Level) error {
	// What still waits is about the old level, and nothing more of that will come.
	r.mail.deliverAll()
	r.uplink.roundTrip.StopWaiting()
	if r.level.hasBegun {
		r.uplink.Actions.endLevel()
	}
	r.level.name, r.level.epoch, r.level.startedAt, r.level.hasBegun = next.Name, next.Epoch, next.Tick, true
	r.level.Start(r.connection.Welcome.Seed)
	r.lossCounted = r.level.Receiver.Stats
	return r.learnTick(next.Tick)
}

func (r *Receive[I]) learnTick(tick int64) error {
	if tick < 0 || tick > protocol.MaxTick {
		return errors.New("the server's tick is out of range")
	}
	r.knownTick, r.knownAt = tick, r.connection.now
	return nil
}

func (r *Receive[I]) takePacket(lane transport.Lane, packet []byte) (enough bool, err error) {
	kind, isThisLevel, err := protocol.SplitPrefix(packet, r.level.epoch)
	switch {
	case err != nil:
	case !isThisLevel && (lane == transport.Datagram || kind == protocol.KindSnapshot):
		r.connection.Meter.OldLevelPackets++
	case kind == protocol.KindSnapshot && r.level.loaded:
		err = r.takeSnapshot(lane, packet)
		// A slow frame reconciles only its newest snapshot, but the echo may be in any of them.
		r.uplink.takeEcho()
	case kind == protocol.KindMessage:
		err = r.mail.take(lane, packet, isThisLevel)
	case kind == protocol.KindReceipt && lane == transport.Stream:
		_, err = r.mail.outbox.TakeReceipt(packet)
	case kind == protocol.KindLevel && lane == transport.Stream:
		// Starting a level is costly, so there is one in a frame at most.
		return true, r.takeLevel(packet)
	default:
		err = protocol.Unexpected(kind)
	}
	return false, err
}

func (r *Receive[I]) takeLevel(packet []byte) error {
	next, err := protocol.LevelCodec.Decode(packet)
	if err != nil {
		return err
	}
	if next.Epoch != r.level.epoch+1 {
		return fmt.Errorf("level %d does not follow level %d", next.Epoch, r.level.epoch)
	}
	return r.startLevel(next)
}

func (r *Receive[I]) takeSnapshot(lane transport.Lane, packet []byte) error {
	if lane == transport.Stream && !protocol.HasSequence(packet) {
		err := r.level.Receiver.Stream(packet)
		r.level.Sync.takeTransfers(r.level.Receiver.TransferProgress())
		return err
	}
	// The server's ticks may have stood still meanwhile, so only part of a long silence counts.
	const longestSilence = 1 << 14
	now := r.timing.now
	expected := r.knownTick + int64(min(r.timing.InTicks(now.Sub(r.knownAt)), longestSilence))
	tick, isFirst, err := r.level.Receiver.Datagram(packet, expected, now)
	if errors.Is(err, replication.ErrTooLarge) {
		r.connection.blameServer(err)
	}
	r.timing.Clock.Heard(tick)
	r.timing.arrived.add(tick)
	if isFirst {
		r.arrivedTick = max(r.arrivedTick, tick)
		r.knownTick, r.knownAt = tick, now
	}
	return err
}

func (r *Receive[I]) measureDownlink() {
	clock := r.timing.Clock
	if r.arrivedTick != 0 {
		clock.Snapshot(r.timing.local, r.arrivedTick)
		r.arrivedTick = 0
	}
	stats := r.level.Receiver.Stats
	r.downLoss.Add(stats.ChunksExpected-r.lossCounted.ChunksExpected, stats.ChunksReceived-r.lossCounted.ChunksReceived)
	r.lossCounted, clock.DownLoss = stats, r.downLoss.Share()
}

func (r *Receive[I]) takeFeedback(snapshot *replication.Snapshot) {
	t := r.timing
	t.SnapshotTick = snapshot.Tick
	t.arrived.add(snapshot.Tick)
	t.Clock.Heard(snapshot.Tick)
	if feedback, err := protocol.ReadFeedback(snapshot.Note, r.sim.World.TickRate); err == nil {
		r.uplink.takeFeedback(feedback, snapshot.Tick)
		r.level.takeFeedback(feedback, snapshot.Tick)
		r.takeSpeed(feedback, snapshot.Tick)
	} else {
		r.connection.Meter.BadPackets++
	}
	if t.Clock.Ready() {
		return
	}
	// Nothing has been predicted yet, so no history is lost.
	r.level.Predictor.Restart()
	// The time from our Ready to the first snapshot stands in for a round trip, so that the player can move at once.
	// A slow answer has more likely waited for a lost packet or a large world than for the link.
	if t.local-r.firstReady <= float64(r.sim.World.TickRate)/2 {
		t.Clock.ProvisionalEcho(r.firstReady, float64(snapshot.Tick))
	}
}

// takeSpeed follows a change of the match's speed, which came with the snapshot of a tick.
func (r *Receive[I]) takeSpeed(feedback protocol.Feedback, tick int64) {
	speeds, t, next := r.sim.World.Timeline, r.timing, feedback.Speed
	if !feedback.HasSpeed || next == speeds.Current() && next.Rate() == t.rate || next.NetTick > tick {
		return
	}
	latest := int64(math.MaxInt64)
	if next.Rate() != t.rate {
		r.firstReady = t.local - (t.local-r.firstReady)*next.Rate()/t.rate
		t.setRate(next.Rate(), tick)
		// A slower match needs a shorter lead. To wait for it instead would hold the player still.
		latest = int64(math.Floor(t.Clock.Present(t.local)))
	}
	speeds.Add(next)
	r.level.Predictor.Retime(latest)
}

// ReconcileHooks is the system that follows the stage "reconcile", and tells the game if there was a snapshot.
type ReconcileHooks struct {
	resource.User[replication.Received]
	Hooks []func(tick int64)
	Sim   *simulation.Simulation
	Level *Level
}

func (h *ReconcileHooks) Update(w *arche.World) {
	snapshot := resource.Of(&h.User, w).Snapshot
	if snapshot == nil {
		return
	}
	for _, reconciled := range h.Hooks {
		reconciled(h.Sim.World.Timeline.TickAt(snapshot.Tick))
	}
	if h.Level.Predictor.Stats.DirectRemovals > 0 {
		h.Sim.Log.WarnOnce("a predicted entity was removed with RemoveEntity, and has to be made again: use Commands.Remove")
	}
	h.Sim.WarnOfClamps()
}
