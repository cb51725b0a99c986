// Package replay holds the code in docs/replay.md.
package replay

import (
	"fmt"
	"io"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	game "github.com/archenet/archenet/docs/code/readme"
	"github.com/archenet/archenet/replay"
)

var newGame = game.NewGame

func Record(server *archenet.Server[game.Input], out io.Writer, playMatch func()) error {
	recording, err := server.Record(out, archenet.RecordConfig{Settings: []byte("duel")})
	if err != nil {
		return err
	}
	playMatch()
	return recording.Close()
}

func Watch(in io.ReadSeeker, draw func()) error {
	file, err := replay.Open(in)
	if err != nil {
		return err
	}
	world := ecs.NewWorld()
	playback, err := archenet.Watch(file, newGame(), &world) // file.Settings() says which game
	for err == nil && !playback.Done() {
		err = playback.Advance(2 * time.Second / 60) // twice the speed; Seek jumps
		draw()
	}
	return err
}

func Verify(file *replay.File) error {
	world := ecs.NewWorld()
	verified, err := archenet.Verify(file, newGame(), &world)
	if err != nil {
		return err // such as: the resimulation first differs from the recording at tick 161, in Position.X
	}
	fmt.Println(verified.Ticks, verified.StateHash)
	return nil
}
