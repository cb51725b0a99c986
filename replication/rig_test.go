package replication_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	arche "github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication"
	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/wire"
)

const (
	tickRate  = 30
	unlimited = math.MaxInt32
)

// Between them, these have every kind of field and of guess.
type (
	Place struct {
		X float32 `net:"min=-500,max=500,step=0.01,rate=Speed.X"`
		Y float32 `net:"min=-500,max=500,step=0.01,rate=Speed.Y"`
		Z float64 `net:"min=-500,max=500,step=0.25"`
	}
	Speed struct {
		X float32 `net:"min=-50,max=50,step=0.01,rate=Push"`
		Y float32 `net:"min=-50,max=50,step=0.01"`
		// Push is the rate of a rate.
		Push float32 `net:"min=-2,max=2,step=0.5"`
	}
	// Ship and Drifter are guessed by rate alone.
	Ship struct {
		X      float32 `net:"min=-40,max=40,step=0.015625,rate=VX"`
		Y      float32 `net:"min=-40,max=40,step=0.015625,rate=VY"`
		VX, VY float32 `net:"min=-8,max=8,step=0.015625"`
	}
	Drifter struct {
		A, B float64 `net:"min=-2,max=2,step=0.01,rate=Rate"`
		Rate float64 `net:"min=-2,max=2,step=0.001"`
	}
	Traits struct {
		Lit    bool
		Level  int8 `net:"min=-3,max=9"`
		Small  uint16
		Wide   uint64
		Signed int32
		Raw    float32
		Lean   [4]float32 `net:"quat"`
	}
	// Limbs has more fields with a step than are tried as rates.
	Limbs struct {
		Angles [30]float32 `net:"angle=360,step=1"`
	}
	Label struct {
		Text string `net:"maxlen=60000"`
	}
	Target struct{ Entity arche.Entity }
	Parent struct{ arche.Relation }
	Flag   struct{}
	Purse  struct{ Code uint64 }
	Ledger struct{ Code uint64 }
)

func bind(t require.TestingT) *state.World {
	registry := ecs.NewRegistry()
	ecs.Mark[Place](registry, mark.Options{Interpolate: true})
	ecs.Mark[Speed](registry, mark.Options{})
	ecs.Mark[Ship](registry, mark.Options{})
	ecs.Mark[Drifter](registry, mark.Options{})
	ecs.Mark[Traits](registry, mark.Options{Reconciled: true})
	ecs.Mark[Limbs](registry, mark.Options{})
	ecs.Mark[Label](registry, mark.Options{})
	ecs.Mark[Target](registry, mark.Options{})
	ecs.Mark[Parent](registry, mark.Options{})
	ecs.Mark[Flag](registry, mark.Options{})
	ecs.Mark[Purse](registry, mark.Options{Audience: mark.OwnerOnly})
	ecs.Mark[Ledger](registry, mark.Options{Audience: mark.Nobody})
	ecs.MarkEvent[Label](registry, mark.Options{})
	world := arche.NewWorld()
	bound, err := state.Bind(&world, registry, tickRate)
	require.NoError(t, err)
	return bound
}

// noise returns a text that does not compress, and that has nothing in common with one of another length.
func noise(length int) string {
	text := make([]byte, length)
	_, _ = rand.NewChaCha8([32]byte{byte(length), byte(length >> 8)}).Read(text)
	return string(text)
}

// rig is a sender and its receivers, whose packets the test carries itself.
type rig struct {
	*state.World
	t       require.TestingT
	capture *replication.Capture
	sender  *replication.Sender
	clients []*client
	tick    int64
	// public and exact read the world without the capture's help.
	public, exact *state.Selection
}

type packet struct {
	data     []byte
	onStream bool
}

// client is one client.
type client struct {
	*state.World
	rig       *rig
	id        ecs.PlayerID
	peer      *replication.Peer
	receiver  *replication.Receiver
	mirror    *replication.Mirror
	roster    *replication.Roster
	predicted []ecs.NetID
	// packets are those of the last tick.
	packets []packet
}

func newRig(t require.TestingT) *rig {
	r := &rig{World: bind(t), t: t}
	r.capture = replication.NewCapture(r.World, 4)
	r.sender = replication.NewSender(r.capture, time.Second/tickRate, transport.MaxDatagram)
	isPublic := func(c *state.Component) bool { return c.Audience == mark.Everyone }
	r.public, r.exact = r.Select(layout.Quantized, isPublic), r.Select(layout.Exact, isPublic)
	return r
}

func (r *rig) now() time.Time {
	return time.Unix(1e9, 0).Add(time.Duration(r.tick) * time.Second / tickRate)
}

func (r *rig) join(budget int) *client { return r.joinWithin(budget, 64<<20) }

func (r *rig) joinWithin(budget, maxBytes int) *client {
	return r.joinWith(bind(r.t), budget, maxBytes)
}

func (r *rig) joinWith(world *state.World, budget, maxBytes int) *client {
	v := &client{World: world, rig: r, id: ecs.PlayerID(len(r.clients) + 1)}
	v.receiver, v.roster = replication.NewReceiver(v.World, maxBytes), replication.NewRoster(v.World)
	v.mirror, v.peer = replication.NewMirror(v.receiver, v.roster), r.sender.Join(v.id, v, 0, budget, r.now())
	r.clients = append(r.clients, v)
	return v
}

func (r *rig) spawn(place Place) arche.Entity {
	e := r.NewEntity()
	r.capture.Register(e)
	set(r, e, place)
	return e
}

func set[T any](r *rig, e arche.Entity, value T)   { ecs.Set(r.World.World, e, value) }
func get[T any](w *state.World, e arche.Entity) *T { return ecs.Get[T](w.World, e) }

// watch gives the client an entity that it does not predict.
func (r *rig) watch(v *client, e arche.Entity) {
	set(r, e, ecs.Owner{Player: v.id})
	set(r, e, replication.Predictors{OwnerWatches: true})
}

func (r *rig) seeWithin(radius float32) {
	r.sender.Interest.Radius, r.sender.Interest.Hysteresis = radius, radius/10
	r.sender.Interest.Locate = func(e arche.Entity) ([3]float32, bool) {
		if p := get[Place](r.World, e); p != nil {
			return [3]float32{p.X, p.Y, float32(p.Z)}, true
		}
		return [3]float32{}, false
	}
}

// send runs a tick, and leaves its packets with each client.
func (r *rig) send() {
	for _, v := range r.clients {
		v.packets = nil
	}
	r.tick++
	r.capture.Prepare()
	r.capture.Update(r.tick)
	r.sender.Send(r.now())
}

// run is ticks on a perfect link.
func (r *rig) run(ticks int) {
	for range ticks {
		r.send()
		for _, v := range r.clients {
			v.receive(v.packets...)
			v.acknowledge(v.ack())
		}
	}
}

func (v *client) SendDatagram(data []byte) {
	require.LessOrEqual(v.rig.t, len(data), transport.MaxDatagram)
	v.packets = append(v.packets, packet{bytes.Clone(data), false})
}

func (v *client) SendStream(data []byte) {
	v.packets = append(v.packets, packet{bytes.Clone(data), true})
}

func (v *client) decode(p packet) (err error) {
	if p.onStream {
		return v.receiver.Stream(p.data)
	}
	_, _, err = v.receiver.Datagram(p.data, v.rig.tick, v.rig.now())
	return err
}

func (v *client) receive(packets ...packet) {
	for _, p := range packets {
		require.NoError(v.rig.t, v.decode(p))
	}
	v.apply()
}

func (v *client) apply() {
	if _, snapshot := v.mirror.Apply(); snapshot != nil {
		v.predicted = v.predicted[:0]
		for _, p := range snapshot.Predicted {
			v.predicted = append(v.predicted, p.ID)
		}
	}
	// This stands in for a predictor that runs no ticks ahead of the snapshot.
	for _, id := range v.predicted {
		v.Everything.Store(v.Directory.Entity(id), v.mirror.Latest(id))
	}
	v.SyncViews()
	for _, id := range v.predicted {
		if e := v.Directory.Entity(id); v.Has(e, v.Viewed[0].ID) {
			v.CopyToView(e, v.Viewed[0])
		}
	}
	v.roster.Announce()
}

func (v *client) ack() []byte {
	var w wire.Writer
	v.receiver.WriteAck(&w, v.rig.now())
	return w.Bytes()
}

func (v *client) acknowledge(ack []byte) {
	require.NoError(v.rig.t, v.peer.ParseAck(wire.NewReader(ack)))
	v.peer.AcceptAck(v.rig.now())
}

func (v *client) size() (n int) {
	for _, p := range v.packets {
		n += len(p.data)
	}
	return n
}

// copyOf returns the client's copy of one of the server's entities, or zero.
func (v *client) copyOf(e arche.Entity) arche.Entity {
	return v.Directory.Entity(v.rig.Directory.ID(e))
}
func (v *client) has(e arche.Entity) bool { return !v.copyOf(e).IsZero() }

func (v *client) count() int {
	networked := arche.All(v.IDs.Networked)
	return len(v.Matches(&networked))
}

func (v *client) requireInSync() { require.NoError(v.rig.t, v.difference()) }

// difference returns how the client's world differs from what it should see of the server's, or nil.
func (v *client) difference() error {
	r, seen := v.rig, 0
	v.mirror.Interpolate(float64(r.tick), 0)
	for id, e := range r.capture.Entities() {
		if !v.peer.Sees(id) {
			continue
		}
		seen++
		if !v.has(e) {
			return fmt.Errorf("entity %d is missing", id)
		}
		if err := r.Compare(e, state.Copy{World: v.World, Entity: v.copyOf(e), Owned: r.OwnerOf(e) == v.id}); err != nil {
			return fmt.Errorf("entity %d: %w", id, err)
		}
	}
	if seen != v.count() {
		return fmt.Errorf("the client has %d entities, and should have %d", v.count(), seen)
	}
	return nil
}
