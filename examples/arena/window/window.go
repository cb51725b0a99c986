// Package window plays the arena with Ebitengine, on the desktop or in a browser.
//
//   - To open it, see [Play]. To watch a recording, see [Replay].
//   - To see a client driven from Ebitengine's loop, read game.go.
//   - To see what prediction, smoothing and interpolation each draw, read scene.go.
//   - To see predicted events played once and cancelled, read effects.go.
package window

import (
	"cmp"
	"errors"
	"runtime"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
	"github.com/archenet/archenet/transport"
)

const inBrowser = runtime.GOOS == "js"

// Config says what to play.
type Config struct {
	// Client may still be connecting. World is the one that it plays in.
	Client *archenet.Client[rules.Input]
	World  *ecs.World
	// Shaper is the client's, for the sliders to change. Without one they are greyed out.
	Shaper *transport.Shaper
	// Title defaults to "archenet arena".
	Title string
	// Duration closes the window. Default: only the player does.
	Duration time.Duration
	// Done, if set, closes the window when it is closed.
	Done <-chan struct{}
	// Rejoin, if set, makes a new client in World when the player's place is gone: the window slept for too long,
	// or the server restarted.
	Rejoin func() (*archenet.Client[rules.Input], error)
}

// Play updates the client until the window closes, and then closes it. If the client is refused or dropped, the
// window says why for a few seconds, and Play returns that error. Call it once, from the main goroutine.
func Play(config Config) error {
	if config.Client == nil || config.World == nil {
		return errors.New("window: Config needs a Client, and the World that it plays in")
	}
	g := newGame(config)
	defer func() { g.Client.Close() }()
	if err := g.run(g, cmp.Or(config.Title, "archenet arena")); err != nil {
		return err
	}
	return g.Client.Err()
}
