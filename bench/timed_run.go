package main

import (
	"hash/crc32"
	"time"
)

// timedRun is a scenario's timed server and client, which repeat what they did in the checked run.
type timedRun struct {
	scenario
	logs   []clientLog
	server *scenarioServer
	client *scenarioClient
	// played is the newest tick.
	played                        int
	checksums                     []uint32
	timedBytes, allBytes          int
	encode, capture, acks, decode timings
}

// newTimedRun builds the server and the client, and plays the warm-up.
func (s scenario) newTimedRun(logs []clientLog) (r *timedRun, err error) {
	room := func() timings { return make(timings, 0, warmUp+s.ticks) }
	r = &timedRun{scenario: s, logs: logs, checksums: make([]uint32, s.clients), encode: room(), capture: room(), acks: room(), decode: room()}
	r.server, err = s.newServer()
	if err != nil {
		return nil, err
	}
	r.client, err = s.newClient(0)
	if err != nil {
		return nil, err
	}
	err = r.play(warmUp)
	r.timedBytes, r.allBytes = 0, 0
	return r, err
}

// play runs the server for some ticks, and then the client.
func (r *timedRun) play(ticks int) (err error) {
	from := r.played + 1
	r.played += ticks
	for _, side := range [...]func(*timedRun, int) error{(*timedRun).serve, (*timedRun).apply} {
		for tick := from; tick <= r.played && err == nil; tick++ {
			err = side(r, tick)
		}
	}
	return err
}

func (r *timedRun) serve(tick int) error {
	server := r.server
	server.move()
	start := time.Now()
	err := server.takeAcks(tick, r.logs)
	r.acks.since(start)
	start = time.Now()
	server.record(tick)
	r.capture.since(start)
	server.sender.Send(r.timeOf(tick))
	r.encode.since(start)
	for i := range r.checksums {
		r.checksums[i] = crc32.Update(r.checksums[i], crc32.IEEETable, server.outboxes[i].bytes)
		r.allBytes += len(server.outboxes[i].bytes)
	}
	r.timedBytes += len(server.outboxes[0].bytes)
	return err
}

func (r *timedRun) apply(tick int) error {
	start := time.Now()
	_, err := r.client.receive(tick, &r.logs[0].snapshots[tick])
	r.decode.since(start)
	r.client.ack(tick)
	return err
}

// times are medians of a tick, in microseconds. Encoding includes the capture.
type times struct{ encode, capture, acks, decode float64 }

// timesOf returns the medians over the given number of latest ticks.
func (r *timedRun) timesOf(ticks int) times {
	median := func(t timings) float64 { return t[len(t)-ticks:].medianMicroseconds() }
	return times{median(r.encode), median(r.capture), median(r.acks), median(r.decode)}
}

// matchesCheckedRun reports whether a timedRun that has played every tick sent and decoded the same as the checked run.
func (r *timedRun) matchesCheckedRun() bool {
	_, matches := r.client.verify(r.server, 0, r.played)
	for i, log := range r.logs {
		matches = matches && log.checksum == r.checksums[i]
	}
	return matches
}

// runTimed times a scenario after its checked run, with nothing to compare against.
func (s scenario) runTimed(result *outcome) error {
	heapBefore := settledHeapKB()
	r, err := s.newTimedRun(result.logs)
	if err != nil {
		return err
	}
	settleRuntime()
	err = s.profile(func() error {
		before := allocations()
		err := r.play(s.ticks)
		result.allocsPerTick = float64(allocations()-before) / float64(s.ticks)
		return err
	})
	if err != nil {
		return err
	}
	result.heapKB = liveHeapKB() - heapBefore
	result.timedBytes = float64(r.timedBytes) / float64(s.ticks)
	result.meanBytes = float64(r.allBytes) / float64(s.ticks*s.clients)
	result.times, result.verified = r.timesOf(s.ticks), result.verified && r.matchesCheckedRun()
	return nil
}
