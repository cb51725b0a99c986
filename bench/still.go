package main

import (
	"math"
	"time"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/nettest"
)

const (
	stillMovers   = 100
	stillTickRate = 60
)

// runStill measures whole frames of a server and a client, in a world where few entities move. The movers are scattered
// among the rest, and have the same components.
func runStill(o options) (report, error) {
	game := archenet.NewGame[steering](archenet.TickRate(stillTickRate), archenet.SnapshotRate(30))
	if o.views {
		archenet.Replicate[Position](game, archenet.Interpolate())
	} else {
		archenet.Replicate[Position](game)
	}
	archenet.Replicate[Velocity](game)
	archenet.Replicate[Health](game)
	match, err := nettest.New(game, nettest.Config{Link: nettest.Good, Seed: o.seed})
	if err != nil {
		return nil, err
	}
	defer match.Server.Close()
	all := o.entities + stillMovers
	f := newFlock(match.World, o.seed, all, share(stillMovers/float64(all)), fullExtent)
	client, err := match.Join()
	if err != nil {
		return nil, err
	}
	if err := match.Converge(time.Minute); err != nil {
		return nil, err
	}

	// Each side is updated here, and not by the match, so that it can be timed alone.
	now := match.Now()
	server, frames := make(timings, 0, warmUp+o.ticks), make(timings, 0, warmUp+o.ticks)
	play := func(ticks int, moves bool) error {
		server, frames = server[:0], frames[:0]
		for range ticks {
			now = now.Add(game.TickLength())
			if moves {
				f.move(1.0 / stillTickRate)
			}
			start := time.Now()
			if err := match.Server.Update(now); err != nil {
				return err
			}
			server.since(start)
			start = time.Now()
			if err := client.Update(now); err != nil {
				return err
			}
			frames.since(start)
		}
		return nil
	}
	if err := play(warmUp, true); err != nil {
		return nil, err
	}
	before := match.Server.Stats()
	if err := o.profile(func() error { return play(o.ticks, true) }); err != nil {
		return nil, err
	}
	after := match.Server.Stats()
	result := report{
		{"tick_us", server.alternatingMicroseconds()}, {"client_frame_us", frames.alternatingMicroseconds()},
		{"bytes_per_snapshot", float64(after.SnapshotBytes-before.SnapshotBytes) / math.Max(1, float64(after.SnapshotsSent-before.SnapshotsSent))},
	}

	// The client must also undo a write to an entity that has been still all along.
	archenet.Get[Health](client.World, client.Entity(archenet.NetID(all/2))).Value++
	err = play(2*stillTickRate, false)
	return append(result, figure{"verified", match.Difference() == nil}), err
}

// alternatingMicroseconds is the mean of a frame, where every second one has a snapshot. It is half the median of two
// frames in a row, since the median of one would be that of either kind.
func (t timings) alternatingMicroseconds() float64 {
	var pairs timings
	for i := range t {
		pairs = append(pairs, t[i]+t[(i+1)%len(t)])
	}
	return pairs.medianMicroseconds() / 2
}
