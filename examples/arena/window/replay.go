//go:build !js

package window

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/inpututil"
	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
	"github.com/archenet/archenet/replay"
)

// ReplayConfig says what to watch.
type ReplayConfig struct {
	// Playback plays File into World.
	Playback *archenet.Playback[rules.Input]
	File     *replay.File
	World    *ecs.World
	// Done, if set, closes the window when it is closed.
	Done <-chan struct{}
}

// Replay shows a recording until the window closes, and then closes the playback. Damage in the recording closes
// the window, and is returned. Call it once, from the main goroutine.
func Replay(config ReplayConfig) error {
	if config.Playback == nil || config.File == nil || config.World == nil {
		return errors.New("window: ReplayConfig needs a Playback, its File and its World")
	}
	defer config.Playback.Close()
	v := newViewer(config)
	err := v.run(v, "archenet arena: replay")
	return cmp.Or(v.err, err)
}

var replayKeys = []binding{
	{"Space", "pause"}, {", and .", "a tick back, on"}, {"← →", "5 s back, on"}, {"↑ ↓", "faster, slower"},
	{"Home", "start"}, {"End", "end"}, {"Esc", "quit"},
}

const (
	replayHint       = "Click or drag the timeline to seek."
	slowest, fastest = 1.0 / 8, 8
	skip             = 5 * time.Second
)

var timeline = box(210, 22, 776, 32)

// viewer is the ebiten.Game of a replay.
type viewer struct {
	ReplayConfig
	picture
	scene      scene
	effects    effects
	tickLength time.Duration

	lastFrame         time.Time
	speed             float64
	paused, scrubbing bool
	err               error
}

func newViewer(config ReplayConfig) *viewer {
	v := &viewer{ReplayConfig: config, speed: 1, tickLength: ecs.GetResource[archenet.Tick](config.World).Length}
	v.drawLabels = func(p *painter) {
		drawKeys(p, replayKeys, replayHint)
		drawScoreLabels(p, graphsTop)
	}
	v.effects.scene, v.effects.drawOptions = &v.scene, &everythingOn
	archenet.OnPlayedEvent(v.Playback, v.effects.hearBeam)
	archenet.OnPlayedEvent(v.Playback, v.effects.hearBurst)
	archenet.OnPlayedEvent(v.Playback, v.effects.hearHit)
	archenet.OnPlayedMessage(v.Playback, func(from archenet.Player, say rules.Say) {
		v.chat.hear(rules.Chat{From: cmp.Or(from.Name, fmt.Sprint("player ", from.ID)), Text: say.Text, Spectator: from.Spectator})
	})
	v.seek(v.Playback.Tick())
	return v
}

func (v *viewer) Update() error {
	v.readKeys()
	v.readMouse(v.paint.cursor())
	if !v.advance(time.Now()) || inpututil.IsKeyJustPressed(ebiten.KeyEscape) {
		return ebiten.Termination
	}
	return nil
}

func (v *viewer) readKeys() {
	switch pressed := inpututil.IsKeyJustPressed; {
	case pressed(ebiten.KeySpace):
		v.togglePause()
	case typed(ebiten.KeyComma):
		v.step(-1)
	case typed(ebiten.KeyPeriod):
		v.step(1)
	case typed(ebiten.KeyLeft):
		v.move(-skip)
	case typed(ebiten.KeyRight):
		v.seek(v.Playback.Tick() + float64(skip)/float64(v.tickLength))
	case pressed(ebiten.KeyUp):
		v.speed = min(2*v.speed, fastest)
	case pressed(ebiten.KeyDown):
		v.speed = max(v.speed/2, slowest)
	case pressed(ebiten.KeyHome):
		v.seekShare(0)
	case pressed(ebiten.KeyEnd):
		v.seekShare(1)
	}
}

func (v *viewer) readMouse(cursor point) {
	clicked := inpututil.IsMouseButtonJustPressed(ebiten.MouseButtonLeft) && grown(timeline, 8).Contains(cursor)
	v.scrubbing = clicked || v.scrubbing && ebiten.IsMouseButtonPressed(ebiten.MouseButtonLeft)
	if v.scrubbing {
		v.seekShare(float64((cursor.X - timeline.Min.X) / (timeline.Max.X - timeline.Min.X)))
	}
}

// advance plays on to now. It reports whether the window stays open.
func (v *viewer) advance(now time.Time) bool {
	if !v.lastFrame.IsZero() && !v.paused && !v.scrubbing {
		// A window that has slept goes on from where it was.
		v.move(time.Duration(float64(min(now.Sub(v.lastFrame), time.Second/2)) * v.speed))
	}
	v.lastFrame = now
	return v.err == nil && !isClosed(v.Done)
}

// togglePause starts again from the beginning if the recording has ended.
func (v *viewer) togglePause() {
	v.paused = !v.paused
	if v.Playback.Done() {
		v.paused = false
		v.seekShare(0)
	}
}

func (v *viewer) step(ticks time.Duration) {
	v.paused = true
	v.move(ticks * v.tickLength)
}

// move plays forward, with the effects and the chat on the way, or seeks back.
func (v *viewer) move(by time.Duration) {
	if by < 0 {
		v.seek(v.Playback.Tick() + float64(by)/float64(v.tickLength))
		return
	}
	v.expire(v.Playback.Tick() + float64(by)/float64(v.tickLength)) // first, so that what is heard on the way is new
	v.show(v.Playback.Advance(by))
}

func (v *viewer) seekShare(share float64) {
	v.seek(float64(v.File.FirstTick()) + share*float64(v.File.LastTick()-v.File.FirstTick()))
}

// seek drops the trails, effects and chat, which belong to another time.
func (v *viewer) seek(tick float64) {
	v.scene, v.effects.playing, v.chat.lines = newScene(v.World, nil), nil, nil
	v.show(v.Playback.Seek(tick))
}

// show reads the world after the playback has moved, or failed to.
func (v *viewer) show(err error) {
	v.err = cmp.Or(v.err, err)
	v.scene.update(v.expire(v.Playback.Tick()), everythingOn)
}

// expire puts the effects and the chat on the match's clock, so that they pause and slow down with it.
func (v *viewer) expire(tick float64) (now time.Time) {
	now = time.Unix(0, 0).Add(v.timeAt(min(tick, float64(v.File.LastTick()))))
	v.effects.expire(now)
	v.chat.expire(now)
	return now
}

// timeAt is how far into the recording a tick is.
func (v *viewer) timeAt(tick float64) time.Duration {
	return time.Duration((tick - float64(v.File.FirstTick())) * float64(v.tickLength))
}

func (v *viewer) Draw(screen *ebiten.Image) {
	p := v.drawArena(screen, &v.scene, &v.effects, rules.Point{})
	drawScores(p, graphsTop, v.scene.ranking())

	at, length := v.timeAt(v.Playback.Tick()), v.timeAt(float64(v.File.LastTick()))
	y := (timeline.Min.Y + timeline.Max.Y) / 2
	drawTrack(p, xy(timeline.Min.X, y), timeline.Max.X-timeline.Min.X, float32(at)/float32(max(1, length)), blue)
	p.write(v.status(), xy(timeline.Min.X, y-19), plain.in(amber))
	p.write(fmt.Sprintf("tick %d    %s of %s", int64(v.Playback.Tick()), clock(at), clock(length)), xy(timeline.Max.X, y-19), plain.right())
	p.flush()
}

func (v *viewer) status() string {
	switch {
	case v.Playback.Done() && v.File.Cut():
		return "The recording was cut short here"
	case v.Playback.Done():
		return "The end"
	case v.paused:
		return fmt.Sprintf("Paused, at %g× speed", v.speed)
	}
	return fmt.Sprintf("Playing at %g× speed", v.speed)
}

func clock(d time.Duration) string {
	d = d.Round(time.Second / 10)
	return fmt.Sprintf("%d:%04.1f", int(d/time.Minute), (d % time.Minute).Seconds())
}
