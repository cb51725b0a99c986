package window

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
	"github.com/archenet/archenet/transport"
)

// Frame is what a page shows in its document after a [Page.Update]. The page's script reads it as JSON.
type Frame struct {
	// Admitted stays true once the server has let the player in. Connected is true only while the link to it works.
	Admitted, Connected bool
	Names               []PageName
	Gauges              []PageGauge
	// Chat has the lines that have come since the last frame.
	Chat []rules.Chat
	// Panel is set a few times a second.
	Panel *PagePanel
	// End is set once the client has ended.
	End *PageEnd
}

// PageName is the name above a player, and its middle on the stage.
type PageName struct {
	Text, Colour string
	X, Y         int
	Mine         bool
}

// PageGauge is one of the player's vitals.
type PageGauge struct {
	Percent int
	Colour  string
}

// PagePanel is the text and the graphs that change slowly.
type PagePanel struct {
	Headline, Detail string
	Ahead, Behind    string
	Scores           []PageScore
	Curves           []PageCurve
}

// PageScore is a row of the scoreboard.
type PageScore struct {
	Name, Colour string
	Score, Falls int32
	Mine         bool
}

// PageCurve has the points of an SVG polyline, in a square of 1,000.
type PageCurve struct{ Label, Points string }

// PageEnd says what happened and what the player can do, and gives the error for whoever they ask for help.
type PageEnd struct {
	Advice, Error string
	// MayReturn says that only the network failed, so that the server may be keeping the player's place.
	MayReturn bool
}

func (t tint) css() string {
	return fmt.Sprintf("#%02x%02x%02x", uint8(t.r*255), uint8(t.g*255), uint8(t.b*255))
}

func (p *Page) names() (names []PageName) {
	const nameHeight = 18
	s := &p.session.scene
	for _, b := range s.players {
		at := p.camera.onStage(b.nameplate())
		if at.Y < nameHeight/2 { // there is no room above the player
			at.Y = p.camera.onStage(lifted(b.at).Plus(xy(0, playerSize))).Y + nameHeight
		}
		names = append(names, PageName{s.nameOf(b), b.tint.toward(white, 0.5).css(), int(at.X), int(at.Y), b.mine})
	}
	return names
}

func (p *Page) gauges() (gauges []PageGauge) {
	for _, g := range p.session.gauges() {
		gauges = append(gauges, PageGauge{int(100 * min(max(g.share, 0), 1)), g.tint.css()})
	}
	return gauges
}

func (p *Page) panel() *PagePanel {
	s, panel := p.session, &PagePanel{}
	panel.Headline, panel.Detail = s.notice()
	panel.Ahead, panel.Behind = s.graphs.timing()
	for _, line := range s.scene.ranking() {
		panel.Scores = append(panel.Scores, PageScore{line.name, line.tint.css(), line.Score, line.Falls, line.mine})
	}
	for _, c := range s.graphs.curves() {
		var points []byte
		for _, at := range c.points {
			points = append(strconv.AppendInt(points, int64(1000*at.X), 10), ',')
			points = append(strconv.AppendInt(points, int64(1000*at.Y), 10), ' ')
		}
		panel.Curves = append(panel.Curves, PageCurve{c.label, string(points)})
	}
	return panel
}

// advice is what to tell a player for each way to end. The first that matches is used.
var advice = []struct {
	cause error
	words string
}{
	{archenet.ErrFull, "the match is full. Try again when somebody has left."},
	{archenet.ErrMismatch, "the server now runs another version of the game. Reload the page to get it."},
	{transport.ErrVersion, "the server now runs another version of the game. Reload the page to get it."},
	{archenet.ErrShutdown, "the server has shut down. Try again in a moment, in case it is restarting."},
	{archenet.ErrTakenOver, "a copy of this tab has taken your place. Play on there, or join again here as another player."},
	{archenet.ErrKicked, "you were removed from the match. Read the reason below before you join again."},
	{archenet.ErrRefused, "the server would not let you in. See to its reason below, or ask whoever runs it."},
	{transport.ErrUntrusted, "the server and this page do not trust each other. Reload the page, or ask whoever runs it for its address."},
	{transport.ErrNoAnswer, "the server did not answer. It may be down, or not accept this page. Check your connection, and try again."},
	{transport.ErrTimeout, "the connection was lost. The server may be down: check your network, and try again."},
}

func explainEnd(err error, admitted bool) *PageEnd {
	headline, words := "Could not join: ", "something went wrong. Try again, and reload the page if it happens again."
	if admitted {
		headline = "Disconnected: "
	}
	cause := err
	if admitted && errors.Is(err, transport.ErrNoAnswer) { // the server did answer this page before
		cause = transport.ErrTimeout
	}
	for _, a := range advice {
		if errors.Is(cause, a.cause) {
			words = a.words
			break
		}
	}
	mayReturn := errors.Is(err, transport.ErrNoAnswer) || errors.Is(err, transport.ErrTimeout)
	return &PageEnd{headline + words, archenet.PlainText(err.Error()), mayReturn}
}
