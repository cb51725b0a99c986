package main

import (
	"hash/crc32"
	"time"
)

// stage is a scene's timed server and client, which repeat what they did in the rehearsal.
type stage struct {
	scene
	recordings []recording
	server     *sceneServer
	client     *sceneClient
	// played is the newest tick.
	played                        int
	checksums                     []uint32
	timedBytes, allBytes          int
	encode, capture, acks, decode timings
}

// newStage returns one that has warmed up.
func (s scene) newStage(recordings []recording) (g *stage, err error) {
	room := func() timings { return make(timings, 0, warmUp+s.ticks) }
	g = &stage{scene: s, recordings: recordings, checksums: make([]uint32, s.clients), encode: room(), capture: room(), acks: room(), decode: room()}
	if g.server, err = s.newServer(); err != nil {
		return nil, err
	}
	if g.client, err = s.newClient(0); err != nil {
		return nil, err
	}
	err = g.play(warmUp)
	g.timedBytes, g.allBytes = 0, 0
	return g, err
}

// play runs the server for some ticks, and then the client.
func (g *stage) play(ticks int) (err error) {
	from := g.played + 1
	g.played += ticks
	for _, side := range [...]func(*stage, int) error{(*stage).serve, (*stage).apply} {
		for tick := from; tick <= g.played && err == nil; tick++ {
			err = side(g, tick)
		}
	}
	return err
}

func (g *stage) serve(tick int) error {
	server := g.server
	server.move()
	start := time.Now()
	err := server.takeAcks(tick, g.recordings)
	g.acks.since(start)
	start = time.Now()
	server.record(tick)
	g.capture.since(start)
	server.sender.Send(g.timeOf(tick))
	g.encode.since(start)
	for i := range g.checksums {
		g.checksums[i] = crc32.Update(g.checksums[i], crc32.IEEETable, server.outboxes[i].bytes)
		g.allBytes += len(server.outboxes[i].bytes)
	}
	g.timedBytes += len(server.outboxes[0].bytes)
	return err
}

func (g *stage) apply(tick int) error {
	start := time.Now()
	_, err := g.client.receive(tick, &g.recordings[0].snapshots[tick])
	g.decode.since(start)
	g.client.ack(tick)
	return err
}

// times are medians of a tick, in microseconds. Encoding includes the capture.
type times struct{ encode, capture, acks, decode float64 }

// timesOf is for the newest ticks.
func (g *stage) timesOf(ticks int) times {
	median := func(t timings) float64 { return t[len(t)-ticks:].medianMicroseconds() }
	return times{median(g.encode), median(g.capture), median(g.acks), median(g.decode)}
}

// isFaithful reports whether a stage that has played every tick did just as the rehearsal.
func (g *stage) isFaithful() bool {
	_, matches := g.client.verify(g.server, 0, g.played)
	for i, r := range g.recordings {
		matches = matches && r.checksum == g.checksums[i]
	}
	return matches
}

// perform measures a rehearsed scene by itself.
func (s scene) perform(result *outcome) error {
	heapBefore := liveHeapKB()
	g, err := s.newStage(result.recordings)
	if err != nil {
		return err
	}
	quietenRuntime()
	err = s.profile(func() error {
		before := allocations()
		err := g.play(s.ticks)
		result.allocsPerTick = float64(allocations()-before) / float64(s.ticks)
		return err
	})
	if err != nil {
		return err
	}
	result.heapKB = liveHeapKB() - heapBefore
	result.timedBytes = float64(g.timedBytes) / float64(s.ticks)
	result.meanBytes = float64(g.allBytes) / float64(s.ticks*s.clients)
	result.times, result.verified = g.timesOf(s.ticks), result.verified && g.isFaithful()
	return nil
}
