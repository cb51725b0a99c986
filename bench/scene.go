package main

import (
	"bytes"
	"hash/crc32"
	"slices"
	"time"
)

// warmUp is the ticks before any is measured.
const warmUp = 180

// scene is a flock replicated to many clients, with a snapshot on every tick.
//
// In a rehearsal, every client decodes and is checked. Then the server is timed alone, and so is one client, as they
// would share no cache in a game. Each gets what the other sent in the rehearsal, and must do just as it did then.
type scene struct {
	options
	tickRate int
	extent   float32
	// radius is how far each client sees from the mover that it follows. Zero is everywhere.
	radius float32
	// Acks lag by leastLag ticks and more, in this many groups. The timed client is the first with timedLag.
	leastLag, lags, timedLag int
}

func (s scene) lagOf(client int) int { return s.leastLag + (s.timedLag-s.leastLag+client)%s.lags }

func (s scene) timeOf(tick int) time.Time {
	return time.Unix(1e9, 0).Add(time.Duration(tick) * time.Second / time.Duration(s.tickRate))
}

// outcome is what a scene measured. Bytes are for each snapshot.
type outcome struct {
	timedBytes, meanBytes, visible float64
	times
	recordings            []recording
	allocsPerTick, heapKB float64
	verified              bool
}

// recording is what the rehearsal saw of one client.
type recording struct {
	// acks is by the tick of writing, and nil where one was lost.
	acks     [][]byte
	checksum uint32
	// snapshots is by tick too, and only kept for the timed client.
	snapshots []outbox
}

func (s scene) play() (outcome, error) {
	var result outcome
	recordings, err := s.rehearse(&result)
	if err != nil {
		return result, err
	}
	result.recordings = recordings
	err = s.perform(&result)
	return result, err
}

func (s scene) rehearse(result *outcome) ([]recording, error) {
	server, err := s.newServer()
	if err != nil {
		return nil, err
	}
	recordings, clients := make([]recording, s.clients), make([]*sceneClient, s.clients)
	for i := range clients {
		// Clients with the same lag, sight and losses are sent the same bytes. That is checked, and one decodes for all.
		if i < s.lags || s.loss > 0 || s.radius > 0 {
			if clients[i], err = s.newClient(i); err != nil {
				return nil, err
			}
		}
		recordings[i].acks = make([][]byte, 1, 1+warmUp+s.ticks)
	}
	result.verified, recordings[0].snapshots = true, make([]outbox, 1)
	checked := 0
	for tick := 1; tick <= warmUp+s.ticks; tick++ {
		server.move()
		if err := server.takeAcks(tick, recordings); err != nil {
			return nil, err
		}
		server.record(tick)
		server.sender.Send(s.timeOf(tick))
		for i, c := range clients {
			r, out := &recordings[i], &server.outboxes[i]
			r.checksum = crc32.Update(r.checksum, crc32.IEEETable, out.bytes)
			if i == 0 {
				r.snapshots = append(r.snapshots, outbox{slices.Clone(out.bytes), slices.Clone(out.packets)})
			}
			if c == nil {
				r.acks = append(r.acks, recordings[i%s.lags].acks[tick])
				result.verified = result.verified && r.checksum == recordings[i%s.lags].checksum
				continue
			}
			if _, err := c.receive(tick, out); err != nil {
				return nil, err
			}
			r.acks = append(r.acks, bytes.Clone(c.ack(tick)))
			if tick > warmUp {
				visible, matches := c.verify(server, i, tick)
				result.verified, result.visible, checked = result.verified && matches, result.visible+float64(visible), checked+1
			}
		}
	}
	result.visible /= float64(checked)
	return recordings, nil
}
