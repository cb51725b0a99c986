package main

import (
	"cmp"
	"errors"
	"math"
	"time"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/replication"
	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/wire"
)

// outbox holds a copy of one client's packets of one tick, as a transport would.
type outbox struct {
	bytes   []byte
	packets []packetEnd
}

type packetEnd struct {
	end      int
	onStream bool
}

func (o *outbox) SendDatagram(packet []byte) { o.add(packet, false) }
func (o *outbox) SendStream(packet []byte)   { o.add(packet, true) }

func (o *outbox) add(packet []byte, onStream bool) {
	o.bytes = append(o.bytes, packet...)
	o.packets = append(o.packets, packetEnd{len(o.bytes), onStream})
}

// scenarioServer is the replication of a game's server.
type scenarioServer struct {
	scenario
	world    *arche.World
	flock    *flock
	capture  *replication.Capture
	sender   *replication.Sender
	peers    []*replication.Peer
	outboxes []outbox
	reader   wire.Reader
	// recent has the flock's positions on the last few ticks, newest first, if there are views to check.
	recent [viewDelay + 2][]Position
}

func (s scenario) newServer() (*scenarioServer, error) {
	world, _, err := s.bindWorld()
	if err != nil {
		return nil, err
	}
	// Half a second of captures is what a server keeps by default.
	server := &scenarioServer{scenario: s, world: world.World, capture: replication.NewCapture(world, s.tickRate/2), outboxes: make([]outbox, s.clients)}
	server.flock = newFlock(world.World, s.seed, s.entities, s.moving, s.extent)
	for _, e := range server.flock.entities {
		server.capture.Register(e)
	}
	server.sender = replication.NewSender(server.capture, time.Second/time.Duration(s.tickRate), transport.MaxDatagram)
	for i := range server.outboxes {
		// The buffers start large, like a transport's, so that their growth is not counted as the library's allocation.
		server.outboxes[i] = outbox{make([]byte, 0, 16*s.entities+transport.MaxDatagram), make([]packetEnd, 0, 16+s.entities/32)}
		server.peers = append(server.peers, server.sender.Join(ecs.PlayerID(i+1), &server.outboxes[i], 0, cmp.Or(s.budget, math.MaxInt32), s.timeOf(0)))
	}
	if s.radius == 0 {
		return server, nil
	}
	if len(server.flock.movers) == 0 {
		return nil, errors.New("there is no mover for the clients to follow: raise -moving or -entities")
	}
	position := arche.ComponentID[Position](world.World)
	server.sender.Interest = replication.Interest{Radius: s.radius, Hysteresis: s.radius / 10, Locate: func(e arche.Entity) ([3]float32, bool) {
		p := (*Position)(world.GetUnchecked(e, position))
		return [3]float32{p.X, p.Y}, true
	}}
	for i, peer := range server.peers {
		peer.Focus = server.flock.movers[i%len(server.flock.movers)]
	}
	return server, nil
}

func (s *scenarioServer) emptyOutboxes() {
	for i := range s.outboxes {
		out := &s.outboxes[i]
		out.bytes, out.packets = out.bytes[:0], out.packets[:0]
	}
}

func (s *scenarioServer) move() {
	s.emptyOutboxes()
	if s.random {
		s.flock.scramble()
	} else {
		s.flock.move(1 / float32(s.tickRate))
	}
	if s.views {
		s.rememberPositions()
	}
}

// takeAcks delivers the acks that make each client's baseline as old as its lag.
func (s *scenarioServer) takeAcks(tick int, logs []clientLog) error {
	now := s.timeOf(tick)
	for i := range s.peers {
		if err := s.takeAck(i, logs[i].acks[max(0, tick-s.lagOf(i))], now); err != nil {
			return err
		}
	}
	return nil
}

func (s *scenarioServer) takeAck(client int, ack []byte, now time.Time) error {
	if ack == nil {
		return nil
	}
	s.reader.Reset(ack)
	err := s.peers[client].ParseAck(&s.reader)
	if err == nil {
		s.peers[client].AcceptAck(now)
	}
	return err
}

func (s *scenarioServer) record(tick int) {
	s.capture.Prepare()
	s.capture.Update(int64(tick))
}
