package main

import (
	"fmt"
	"io"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"
)

const (
	trackLength = 40
	thrust      = 30
	drag        = 2
)

// Input is what the driver holds.
type Input struct{ Throttle bool }

// Position is a kart's place on the track.
type Position struct{ X float32 }

// Engine is a kart's speed, and the laps that it has finished.
type Engine struct {
	Speed float32
	Laps  int
}

// Drive moves the karts.
type Drive struct {
	karts *generic.Filter3[Position, Engine, Input]
}

func (d *Drive) Initialize(*ecs.World) {
	d.karts = generic.NewFilter3[Position, Engine, Input]()
}

func (d *Drive) Update(w *ecs.World) {
	const dt = 1.0 / 60
	for query := d.karts.Query(w); query.Next(); {
		position, engine, input := query.Get()
		if input.Throttle {
			engine.Speed += thrust * dt
		}
		engine.Speed -= drag * engine.Speed * dt
		position.X += engine.Speed * dt
		if position.X >= trackLength {
			position.X -= trackLength
			engine.Laps++
		}
	}
}

func (d *Drive) Finalize(*ecs.World) {}

func newKart(w *ecs.World) ecs.Entity {
	karts := generic.NewMap3[Position, Engine, Input](w)
	return karts.New()
}

// LapBoard prints a line when a kart finishes a lap.
type LapBoard struct {
	out   io.Writer
	karts *generic.Filter1[Engine]
	shown map[ecs.Entity]int
}

func (b *LapBoard) InitializeUI(*ecs.World) {
	b.karts, b.shown = generic.NewFilter1[Engine](), map[ecs.Entity]int{}
}

func (b *LapBoard) UpdateUI(w *ecs.World) {
	for query := b.karts.Query(w); query.Next(); {
		if laps := query.Get().Laps; laps > b.shown[query.Entity()] {
			b.shown[query.Entity()] = laps
			fmt.Fprintf(b.out, "lap %d\n", laps)
		}
	}
}

func (b *LapBoard) PostUpdateUI(*ecs.World) {}
func (b *LapBoard) FinalizeUI(*ecs.World)   {}
