package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/match"
	"github.com/archenet/archenet/examples/arena/window"
	"github.com/archenet/archenet/replay"
)

// playBack shows a recording in a window, or verifies it.
func playBack(ctx context.Context, o *options) error {
	if o.json && !o.verify {
		return usagef("-json goes with -verify")
	}
	in, err := os.Open(o.operand)
	if err != nil {
		return err
	}
	defer in.Close()
	if err := playFile(ctx, o, in); err != nil {
		return fmt.Errorf("%s: %w", o.operand, err)
	}
	return nil
}

func playFile(ctx context.Context, o *options, in *os.File) error {
	file, err := replay.Open(in)
	if err != nil {
		return err
	}
	game, err := match.RecordedGame(file)
	if err != nil {
		return err
	}
	if file.Cut() {
		warn("warning: %s was cut short, and ends at tick %d", o.operand, file.LastTick())
	}
	world := ecs.NewWorld()
	if !o.verify {
		playback, err := archenet.Watch(file, game, &world)
		if err != nil {
			return err
		}
		return window.Replay(window.ReplayConfig{Playback: playback, File: file, World: &world, Done: ctx.Done()})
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
