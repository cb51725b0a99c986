package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/replay"
)

// playBack shows a recording in a window, or verifies it.
func (g Game[I]) playBack(ctx context.Context, o *Options) error {
	if o.json && !o.verify {
		return Usagef("-json goes with -verify")
	}
	if g.Replay == nil && !o.verify {
		return Usagef("this game has no window for recordings: give -verify")
	}
	in, err := os.Open(o.Operand)
	if err != nil {
		return err
	}
	defer in.Close()
	if err := g.playFile(ctx, o, in); err != nil {
		return fmt.Errorf("%s: %w", o.Operand, err)
	}
	return nil
}

func (g Game[I]) playFile(ctx context.Context, o *Options, in *os.File) error {
	file, err := replay.Open(in)
	if err != nil {
		return err
	}
	game, err := g.recordedGame(file)
	if err != nil {
		return err
	}
	if file.Cut() {
		o.Warnf("warning: %s was cut short, and ends at tick %d", o.Operand, file.LastTick())
	}
	world := ecs.NewWorld()
	if !o.verify {
		playback, err := archenet.Watch(file, game, &world)
		if err != nil {
			return err
		}
		return g.Replay(ReplayWindow[I]{Playback: playback, File: file, World: &world, Done: ctx.Done()})
	}

	// Closing the file is what stops a long verification.
	defer context.AfterFunc(ctx, func() { in.Close() })()
	verified, err := archenet.Verify(file, game, &world)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return err
	case o.json:
		return json.NewEncoder(os.Stdout).Encode(map[string]any{"ticks": verified.Ticks, "state_hash": verified.StateHash})
	}
	_, err = fmt.Printf("ticks       %d\nstate_hash  %s\n", verified.Ticks, verified.StateHash)
	return err
}

func (g Game[I]) recordedGame(file *replay.File) (*archenet.Game[I], error) {
	if g.RecordedGame == nil {
		return g.Describe().NewGame(), nil
	}
	return g.RecordedGame(file)
}
