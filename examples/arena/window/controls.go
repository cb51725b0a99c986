//go:build !js

package window

import (
	"slices"
	"time"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/inpututil"

	"github.com/archenet/archenet/examples/arena/rules"
)

var playKeys = []binding{
	{"W A S D", "move"}, {"Shift", "sprint"}, {"Space", "jump"}, {"Mouse", "aim"},
	{"Click or F", "bolt"}, {"Right click or E", "beam"}, {"Enter", "chat"},
}

const playHint = "Swing your flail into the others. Jump the striped hurdles. Raise the latency, then switch things off to feel what each is for."

// controls turns the keyboard and the mouse into the game's input.
type controls struct {
	aim        rules.Point
	bolt, beam trigger
	// firing says that the left button went down on the floor, and not on the panel.
	firing bool
}

func (c *controls) read(now time.Time, cursor point, typing bool) rules.Input {
	onArena := grown(floorBox, unit/2).Contains(cursor)
	if onArena {
		c.aim = onFloor(cursor)
	}
	if inpututil.IsMouseButtonJustPressed(ebiten.MouseButtonLeft) {
		c.firing = onArena
	}
	if typing {
		return rules.Input{}
	}
	bolt := held(ebiten.KeyF) || c.firing && ebiten.IsMouseButtonPressed(ebiten.MouseButtonLeft)
	beam := held(ebiten.KeyE) || ebiten.IsMouseButtonPressed(ebiten.MouseButtonRight)
	return rules.Input{
		X:      axis(held(ebiten.KeyA, ebiten.KeyLeft), held(ebiten.KeyD, ebiten.KeyRight)),
		Y:      axis(held(ebiten.KeyW, ebiten.KeyUp), held(ebiten.KeyS, ebiten.KeyDown)),
		Sprint: held(ebiten.KeyShift),
		Jump:   held(ebiten.KeySpace),
		Bolt:   c.bolt.pull(bolt, now, rules.BoltReload),
		Beam:   c.beam.pull(beam, now, rules.BeamReload),
		BoltAt: c.aim,
		BeamAt: c.aim,
	}
}

func held(keys ...ebiten.Key) bool { return slices.ContainsFunc(keys, ebiten.IsKeyPressed) }

// typed reports whether a key went down on this frame, or has been held for long enough to repeat.
func typed(key ebiten.Key) bool {
	frames := inpututil.KeyPressDuration(key)
	return inpututil.IsKeyJustPressed(key) || frames > 25 && frames%2 == 0
}

func axis(less, more bool) float32 {
	switch {
	case more && !less:
		return 1
	case less && !more:
		return -1
	}
	return 0
}
