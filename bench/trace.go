package main

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/transport"
)

const (
	traceTickRate = 20
	// traceLatency makes a baseline about six ticks old.
	traceLatency = 125 * time.Millisecond
)

// Place is a position with no hint.
type Place struct {
	X, Y float32 `net:"min=-512,max=512,step=0.015625"`
}

// track is a place for each tick.
type track []Place

// at plays the track forwards and then backwards, for ever.
func (t track) at(tick int) Place {
	period := 2 * (len(t) - 1)
	tick %= period
	return t[min(tick, period-tick)]
}

// runTrace measures a server and one client that interpolates, while entities follow tracks. Each starts at a random point of one.
func runTrace(o options) (report, error) {
	random := rand.New(rand.NewPCG(o.seed, 1))
	tracks, err := chooseTracks(o.file, random)
	if err != nil {
		return nil, err
	}
	game := archenet.NewGame[steering](archenet.TickRate(traceTickRate), archenet.SnapshotRate(traceTickRate))
	archenet.Replicate[Place](game, archenet.Interpolate())
	match, err := nettest.New(game, nettest.Config{Link: transport.Link{Latency: traceLatency}, Seed: o.seed})
	if err != nil {
		return nil, err
	}
	defer match.Server.Close()
	places := generic.NewMap2[Place, archenet.Networked](match.World)
	places.NewBatch(o.entities)
	starts := make([]int, o.entities)
	for i := range starts {
		starts[i] = random.IntN(1 << 30)
	}
	client, err := match.Join()
	if err != nil {
		return nil, err
	}
	if err := match.Converge(time.Minute); err != nil {
		return nil, err
	}

	frames := newFrameTimer(match, client, game.TickLength())
	filter, tick := generic.NewFilter1[Place](), 0
	move := func() {
		tick++
		for i, query := 0, filter.Query(match.World); query.Next(); i++ {
			*query.Get() = tracks[i%len(tracks)].at(starts[i] + tick)
		}
	}
	bytes, err := frames.measure(o, move)
	if err != nil {
		return nil, err
	}
	result := report{
		{"bytes_per_snapshot", bytes}, {"tick_us", frames.server.medianMicroseconds()}, {"client_frame_us", frames.client.medianMicroseconds()},
	}
	err = frames.play(2*traceTickRate, func() {})
	return append(result, figure{"verified", match.Difference() == nil && match.Server.Stats().HeldBack == 0}), err
}

func chooseTracks(file string, random *rand.Rand) ([]track, error) {
	if file == "" {
		return steeredTracks(random), nil
	}
	return readTrackFile(file)
}

// steeredTracks returns the paths of runners who each head for a spot, and choose another about every three seconds.
func steeredTracks(random *rand.Rand) []track {
	const (
		runners, ticks = 64, 60 * traceTickRate
		// The field is in metres. A runner's velocity closes on the one that they want at this share a second.
		field, topSpeed, agility = 100, 7, 1.5
		delta                    = 1.0 / traceTickRate
	)
	tracks := make([]track, runners)
	for i := range tracks {
		spot := func() complex128 { return complex(field*random.Float64(), field*random.Float64()) }
		place, goal, pace := spot(), spot(), topSpeed*random.Float64()
		var velocity complex128
		for range ticks {
			if random.Float64() < delta/3 {
				goal, pace = spot(), topSpeed*random.Float64()
			}
			way := goal - place
			wanted := way * complex(pace/max(1, math.Hypot(real(way), imag(way))), 0)
			velocity += (wanted - velocity) * agility * delta
			place += velocity * delta
			tracks[i] = append(tracks[i], Place{float32(real(place)), float32(imag(place))})
		}
	}
	return tracks
}
