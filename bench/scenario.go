package main

import (
	"bytes"
	"hash/crc32"
	"slices"
	"time"
)

// warmUp is the ticks before any is measured.
const warmUp = 180

// scenario is a flock replicated to many clients, with a snapshot on every tick.
//
// It is played twice. In the checked run, every client decodes and is compared with the server. In the timed run, the
// server and one client run apart, since they would share no cache in a game. Each is fed what the other side sent in
// the checked run, and must give the same output as it did then.
type scenario struct {
	options
	tickRate int
	extent   float32
	// radius is how far each client sees from the mover that it follows. Zero is everywhere.
	radius float32
	// An ack takes from leastLag to leastLag+lags-1 ticks to arrive, by client. Client 0 is the timed one, and has timedLag.
	leastLag, lags, timedLag int
}

func (s scenario) lagOf(client int) int { return s.leastLag + (s.timedLag-s.leastLag+client)%s.lags }

func (s scenario) timeOf(tick int) time.Time {
	return time.Unix(1e9, 0).Add(time.Duration(tick) * time.Second / time.Duration(s.tickRate))
}

// outcome is what a scenario measured. Bytes are for each snapshot.
type outcome struct {
	timedBytes, meanBytes, visible float64
	times
	logs                  []clientLog
	allocsPerTick, heapKB float64
	verified              bool
}

// clientLog is what the checked run saw of one client.
type clientLog struct {
	// acks is indexed by the tick on which each was written. A lost ack is nil.
	acks     [][]byte
	checksum uint32
	// snapshots is indexed by tick too. It is only kept for the timed client.
	snapshots []outbox
}

func (s scenario) play() (outcome, error) {
	var result outcome
	logs, err := s.runChecked(&result)
	if err != nil {
		return result, err
	}
	result.logs = logs
	err = s.runTimed(&result)
	return result, err
}

func (s scenario) runChecked(result *outcome) ([]clientLog, error) {
	server, err := s.newServer()
	if err != nil {
		return nil, err
	}
	logs, clients := make([]clientLog, s.clients), make([]*scenarioClient, s.clients)
	for i := range clients {
		// Clients with the same lag, sight and losses are sent the same bytes. That is checked, and one decodes for all.
		if i < s.lags || s.loss > 0 || s.radius > 0 {
			clients[i], err = s.newClient(i)
			if err != nil {
				return nil, err
			}
		}
		logs[i].acks = make([][]byte, 1, 1+warmUp+s.ticks)
	}
	result.verified, logs[0].snapshots = true, make([]outbox, 1)
	checked := 0
	for tick := 1; tick <= warmUp+s.ticks; tick++ {
		server.move()
		if err := server.takeAcks(tick, logs); err != nil {
			return nil, err
		}
		server.record(tick)
		server.sender.Send(s.timeOf(tick))
		for i, c := range clients {
			r, out := &logs[i], &server.outboxes[i]
			r.checksum = crc32.Update(r.checksum, crc32.IEEETable, out.bytes)
			if i == 0 {
				r.snapshots = append(r.snapshots, outbox{slices.Clone(out.bytes), slices.Clone(out.packets)})
			}
			if c == nil {
				r.acks = append(r.acks, logs[i%s.lags].acks[tick])
				result.verified = result.verified && r.checksum == logs[i%s.lags].checksum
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
	return logs, nil
}
