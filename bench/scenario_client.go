package main

import (
	"math"
	"math/rand/v2"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication"
	"github.com/archenet/archenet/wire"
)

// scenarioClient is the replication of a game's client, behind a link that may lose datagrams.
type scenarioClient struct {
	scenario
	world    *state.World
	registry *ecs.Registry
	bodies   bodies
	receiver *replication.Receiver
	mirror   *replication.Mirror
	roster   *replication.Roster
	writer   wire.Writer
	losses   *rand.Rand
	// wholeAt is the newest tick received, or zero if one of its datagrams was lost.
	wholeAt int
}

func (s scenario) newClient(index int) (*scenarioClient, error) {
	world, registry, err := s.bindWorld()
	if err != nil {
		return nil, err
	}
	c := &scenarioClient{
		scenario: s, world: world, registry: registry, bodies: bodiesOf(world.World), losses: rand.New(rand.NewPCG(s.seed, uint64(2+index))),
		receiver: replication.NewReceiver(world, math.MaxInt), roster: replication.NewRoster(world),
	}
	c.mirror = replication.NewMirror(c.receiver, c.roster)
	return c, nil
}

func (c *scenarioClient) isLost() bool { return c.losses.Float64() < float64(c.loss) }

func (c *scenarioClient) receive(tick int, out *outbox) (snapshot *replication.Snapshot, err error) {
	from, now := 0, c.timeOf(tick)
	c.wholeAt = tick
	for _, p := range out.packets {
		switch packet := out.bytes[from:p.end]; {
		case p.onStream:
			err = c.receiver.Stream(packet)
		case c.isLost():
			c.wholeAt = 0
		default:
			_, _, err = c.receiver.Datagram(packet, int64(tick), now)
		}
		from = p.end
		if err != nil {
			return nil, err
		}
	}
	_, snapshot = c.mirror.Apply()
	c.roster.Announce()
	if c.views {
		c.refreshViews(tick)
	}
	return snapshot, nil
}

// ack returns this tick's acknowledgement, or nil if the link loses it.
func (c *scenarioClient) ack(tick int) []byte {
	c.writer.Reset()
	c.receiver.WriteAck(&c.writer, c.timeOf(tick))
	if c.isLost() {
		return nil
	}
	return c.writer.Bytes()
}

// verify counts the client's entities, and compares with the server's each one that this tick's snapshot updated.
// If none of the snapshot was lost, the client must also have every entity that is in its sight.
func (c *scenarioClient) verify(server *scenarioServer, index, tick int) (visible int, matches bool) {
	peer, networked := server.peers[index], arche.All(c.world.IDs.Networked)
	isWhole := c.wholeAt == tick && c.budget == 0
	matches = c.receiver.Stats.MissingBaselines == 0
	for query := c.world.Query(&networked); query.Next(); visible++ {
		id := (*ecs.Networked)(query.Get(c.world.IDs.Networked)).ID
		if isWhole || c.mirror.SentAt(id) == int64(tick) {
			matches = matches && peer.Sees(id) && server.flock.matches(id, &c.bodies, query.Entity())
		}
	}
	if c.views && c.loss == 0 && c.budget == 0 {
		matches = matches && c.viewsMatch(server)
	}
	if !isWhole {
		return visible, matches
	}
	seen, mustSee := 0, func(arche.Entity) bool { return true }
	if c.radius > 0 {
		focus, _, _ := server.flock.bodies.Get(peer.Focus)
		mustSee = func(e arche.Entity) bool {
			p, _, _ := server.flock.bodies.Get(e)
			return (p.X-focus.X)*(p.X-focus.X)+(p.Y-focus.Y)*(p.Y-focus.Y) < 0.999*c.radius*c.radius
		}
	}
	// With interest this walks the whole flock for every client, so they take turns.
	if c.radius > 0 && (tick+index)%16 != 0 {
		return visible, matches
	}
	for i, e := range server.flock.entities {
		if peer.Sees(ecs.NetID(i + 1)) {
			seen++
		} else if mustSee(e) {
			return visible, false
		}
	}
	return visible, matches && seen == visible
}
