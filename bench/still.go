package main

import (
	"time"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/nettest"
)

const (
	stillMovers   = 100
	stillTickRate = 60
)

// newStillMatch returns an empty match on a good link, of a game that replicates a flock's components, and its
// tick's length.
func newStillMatch(o options) (*nettest.Match[steering], time.Duration, error) {
	game := archenet.NewGame[steering](archenet.TickRate(stillTickRate), archenet.SnapshotRate(30))
	if o.views {
		archenet.Replicate[Position](game, archenet.Interpolate())
	} else {
		archenet.Replicate[Position](game)
	}
	archenet.Replicate[Velocity](game)
	archenet.Replicate[Health](game)
	match, err := nettest.New(game, nettest.Config{Link: nettest.Good, Seed: o.seed})
	return match, game.TickLength(), err
}

// runStill measures whole frames of a server and a client, in a world where few entities move. The movers are scattered
// among the rest, and have the same components.
func runStill(o options) (report, error) {
	match, tickLength, err := newStillMatch(o)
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

	frames := newFrameTimer(match, client, tickLength)
	bytes, err := frames.measure(o, func() { f.move(1.0 / stillTickRate) })
	if err != nil {
		return nil, err
	}
	result := report{
		{"tick_us", frames.server.alternatingMicroseconds()}, {"client_frame_us", frames.client.alternatingMicroseconds()},
		{"bytes_per_snapshot", bytes},
	}

	// The client must also undo a write to an entity that has been still all along.
	archenet.Get[Health](client.World, client.Entity(archenet.NetID(all/2))).Value++
	err = frames.play(2*stillTickRate, func() {})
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
