package main

import (
	"time"

	"github.com/archenet/archenet/nettest"
)

// frameTimer updates a match's server and client itself, a tick at a time, so that each can be timed alone.
type frameTimer struct {
	match  *nettest.Match[steering]
	player *nettest.Client[steering]
	now    time.Time
	tick   time.Duration
	// server and client have the time of each frame that was last played.
	server, client timings
}

func newFrameTimer(match *nettest.Match[steering], player *nettest.Client[steering], tick time.Duration) *frameTimer {
	return &frameTimer{match: match, player: player, now: match.Now(), tick: tick}
}

// play calls move before each frame.
func (f *frameTimer) play(ticks int, move func()) error {
	f.server, f.client = make(timings, 0, ticks), make(timings, 0, ticks)
	for range ticks {
		f.now = f.now.Add(f.tick)
		move()
		start := time.Now()
		if err := f.match.Server.Update(f.now); err != nil {
			return err
		}
		f.server.since(start)
		start = time.Now()
		if err := f.player.Update(f.now); err != nil {
			return err
		}
		f.client.since(start)
	}
	return nil
}

// measure plays the warm-up and then the measured ticks, and returns the mean size of a snapshot in those.
func (f *frameTimer) measure(o options, move func()) (bytes float64, err error) {
	if err := f.play(warmUp, move); err != nil {
		return 0, err
	}
	before := f.match.Server.Stats()
	err = o.profile(func() error { return f.play(o.ticks, move) })
	after := f.match.Server.Stats()
	return float64(after.SnapshotBytes-before.SnapshotBytes) / float64(max(1, after.SnapshotsSent-before.SnapshotsSent)), err
}
