package archenet_test

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/replay"
)

// recordOneHop returns the recording of a match in which the only player hops once.
func recordOneHop() *replay.File {
	match := newMatchOf[Walker](newWalkingGame())
	var out bytes.Buffer
	recording, err := match.Server.Record(&out, archenet.RecordConfig{Inline: true})
	check(err)
	join(match, "red").SetInput(Controls{Hop: true})
	letPass(match, time.Second)
	check(recording.Close())

	file, err := replay.Open(bytes.NewReader(out.Bytes()))
	check(err)
	return file
}

func ExampleServer_Record() {
	match := newMatchOf[Walker](newWalkingGame())
	var out bytes.Buffer // or a file

	// Inline is for virtual time. On a real clock, leave it out.
	recording, err := match.Server.Record(&out, archenet.RecordConfig{Settings: []byte("duel"), Inline: true})
	check(err)
	letPass(match, 2*time.Second)
	check(recording.Close())

	file, err := replay.Open(bytes.NewReader(out.Bytes()))
	check(err)
	fmt.Printf("%s, %d ticks\n", file.Settings(), file.LastTick()-file.FirstTick())
	// Output: duel, 100 ticks
}

// A playback fills a world as a spectator's client would.
func ExampleWatch() {
	world := ecs.NewWorld()
	playback, err := archenet.Watch(recordOneHop(), newWalkingGame(), &world)
	check(err)
	defer playback.Close()
	var walker ecs.Entity
	playback.OnAppear(func(e ecs.Entity) { walker = e })

	for !playback.Done() {
		check(playback.Advance(time.Second / 60))
	}
	fmt.Println(playback.Players()[0].Name, "ends with hops:", archenet.Get[Walker](&world, walker).Hops)
	// Output: red ends with hops: 1
}

// Verify finds where a change to the rules makes an old match go differently.
func ExampleVerify() {
	file := recordOneHop()
	world := ecs.NewWorld()
	verified, err := archenet.Verify(file, newWalkingGame(), &world)
	fmt.Println("the same rules:", verified.Ticks, "ticks, error", err)

	withWind := newWalkingGame()
	withWind.RunOnServer(func() archenet.System {
		walkers := generic.NewFilter1[Walker]()
		return archenet.SystemFunc(func(w *ecs.World) {
			for query := walkers.Query(w); query.Next(); {
				query.Get().X += 0.5
			}
		})
	})
	otherWorld := ecs.NewWorld()
	_, err = archenet.Verify(file, withWind, &otherWorld)
	var divergence *archenet.Divergence
	if errors.As(err, &divergence) {
		fmt.Println("other rules differ in", divergence.Fields)
	}
	// Output:
	// the same rules: 200 ticks, error <nil>
	// other rules differ in [Walker.X]
}
