package main

import (
	"bytes"
	"hash/crc32"
	"runtime/debug"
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

// outcome is what a scene measured. Bytes are for each snapshot, and times are medians in microseconds.
type outcome struct {
	timedBytes, meanBytes, visible float64
	encode, capture, acks, decode  float64
	allocsPerTick, heapKB          float64
	verified                       bool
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
	return result, s.perform(recordings, &result)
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

func (s scene) perform(recordings []recording, result *outcome) error {
	room := func() timings { return make(timings, 0, warmUp+s.ticks) }
	encode, capture, acks, decode := room(), room(), room(), room()
	checksums, heapBefore := make([]uint32, s.clients), liveHeapKB()
	server, err := s.newServer()
	if err != nil {
		return err
	}
	client, err := s.newClient(0)
	if err != nil {
		return err
	}
	serve := func(tick int) error {
		server.move()
		start := time.Now()
		err := server.takeAcks(tick, recordings)
		acks.since(start)
		start = time.Now()
		server.record(tick)
		capture.since(start)
		server.sender.Send(s.timeOf(tick))
		encode.since(start)
		for i := range checksums {
			checksums[i] = crc32.Update(checksums[i], crc32.IEEETable, server.outboxes[i].bytes)
			result.meanBytes += float64(len(server.outboxes[i].bytes))
		}
		result.timedBytes += float64(len(server.outboxes[0].bytes))
		return err
	}
	apply := func(tick int) error {
		start := time.Now()
		_, err := client.receive(tick, &recordings[0].snapshots[tick])
		decode.since(start)
		client.ack(tick)
		return err
	}
	playTicks := func(from, to int) (err error) {
		for _, side := range [...]func(int) error{serve, apply} {
			for tick := from; tick <= to && err == nil; tick++ {
				err = side(tick)
			}
		}
		return err
	}
	if err := playTicks(1, warmUp); err != nil {
		return err
	}
	result.meanBytes, result.timedBytes = 0, 0
	// The runtime allocates a little when it tidies up in the background, so it does that now.
	debug.FreeOSMemory()
	err = s.profile(func() error {
		before := allocations()
		err := playTicks(warmUp+1, warmUp+s.ticks)
		result.allocsPerTick = float64(allocations()-before) / float64(s.ticks)
		return err
	})
	if err != nil {
		return err
	}
	result.heapKB = liveHeapKB() - heapBefore
	result.timedBytes /= float64(s.ticks)
	result.meanBytes /= float64(s.ticks * s.clients)
	result.encode, result.capture = encode[warmUp:].medianMicroseconds(), capture[warmUp:].medianMicroseconds()
	result.acks, result.decode = acks[warmUp:].medianMicroseconds(), decode[warmUp:].medianMicroseconds()
	_, matches := client.verify(server, 0, warmUp+s.ticks)
	for i, r := range recordings {
		matches = matches && r.checksum == checksums[i]
	}
	result.verified = result.verified && matches
	return nil
}
