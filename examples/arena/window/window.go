// Package window is the arena's client: with Ebitengine on the desktop, and as the heart of a page in a browser.
//
//   - To open a window, see [Play]. To watch a recording, see [Replay]. For a browser, see [Page].
//   - To see a client driven from a frame loop, read session.go. Ebitengine's loop is in game.go.
//   - To see what prediction, smoothing and interpolation each draw, read scene.go.
//   - To see predicted events played once and cancelled, read effects.go.
//
// The files that need Ebitengine are not built for a browser, where it and its fonts would be most of the download.
package window

import (
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
	"github.com/archenet/archenet/transport"
)

// Config says what to play. A [Page] has no use for Title, Duration and Done.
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
