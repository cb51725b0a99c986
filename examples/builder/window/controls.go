package window

import (
	"image"
	"slices"
	"time"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/inpututil"

	"github.com/archenet/archenet/examples/builder/rules"
)

const help = "Mouse, or WASD + Space: drag    Q: tool    Tab: second player (arrows + Enter, /: tool)    " +
	"P: pause    -/+: speed    Right button: pan    Wheel: zoom    Home: town    Esc: leave"

// A held key moves a cursor once, and after repeatDelay again every repeatInterval.
const repeatDelay, repeatInterval = 200 * time.Millisecond, 30 * time.Millisecond

// keySet is one cursor's keys.
type keySet struct {
	// moves are in the order of [rules.Spot.Neighbours].
	moves      [4]ebiten.Key
	drag, tool ebiten.Key
}

var (
	keySets = [...]keySet{
		{[4]ebiten.Key{ebiten.KeyD, ebiten.KeyS, ebiten.KeyA, ebiten.KeyW}, ebiten.KeySpace, ebiten.KeyQ},
		{[4]ebiten.Key{ebiten.KeyRight, ebiten.KeyDown, ebiten.KeyLeft, ebiten.KeyUp}, ebiten.KeyEnter, ebiten.KeySlash},
	}
	tools = []rules.Tile{rules.Road, rules.Quarry, rules.Depot, rules.Grass}
)

// controls reads the keyboard and the mouse.
type controls struct {
	mouse image.Point
	// repeatAt is when each key of each set next moves its cursor, if it is still held.
	repeatAt [len(keySets)][4]time.Time
}

func (c *controls) read(now time.Time, couch *couch, camera *camera) {
	for _, key := range inpututil.AppendJustPressedKeys(nil) {
		switch key {
		case ebiten.KeyTab:
			couch.toggleSecond()
		case ebiten.KeyP:
			couch.togglePause()
		case ebiten.KeyMinus:
			couch.scaleSpeed(0.5)
		case ebiten.KeyEqual:
			couch.scaleSpeed(2)
		case ebiten.KeyHome:
			*camera = newCamera()
		}
	}
	c.readMouse(now, couch, camera)
	for i := range couch.cursors {
		c.readKeySet(now, i, couch, camera)
	}
}

// readMouse drives the camera and the first cursor. A mouse that lies still leaves the cursor to the keys.
func (c *controls) readMouse(now time.Time, couch *couch, camera *camera) {
	cursor, mouse := couch.cursors[0], image.Pt(ebiten.CursorPosition())
	moved, isPressed := mouse.Sub(c.mouse), inpututil.IsMouseButtonJustPressed(ebiten.MouseButtonLeft)
	c.mouse = mouse
	if ebiten.IsMouseButtonPressed(ebiten.MouseButtonRight) {
		camera.pan(float32(-moved.X), float32(-moved.Y))
	}
	_, wheel := ebiten.Wheel()
	camera.zoomBy(2 * float32(wheel))
	if moved != (image.Point{}) || isPressed || wheel != 0 {
		cursor.moveTo(camera.spotAt(mouse.X, mouse.Y))
	}
	cursor.isDragging = cursor.isDragging || isPressed
	if inpututil.IsMouseButtonJustReleased(ebiten.MouseButtonLeft) {
		cursor.release(now, couch.world)
	}
}

func (c *controls) readKeySet(now time.Time, index int, couch *couch, camera *camera) {
	cursor, keys := couch.cursors[index], keySets[index]
	if inpututil.IsKeyJustPressed(keys.tool) {
		cursor.Tool = tools[(slices.Index(tools, cursor.Tool)+1)%len(tools)]
	}
	cursor.isDragging = cursor.isDragging || inpututil.IsKeyJustPressed(keys.drag)
	for direction, key := range keys.moves {
		repeatAt := &c.repeatAt[index][direction]
		switch {
		case inpututil.IsKeyJustPressed(key):
			*repeatAt = now.Add(repeatDelay)
		case ebiten.IsKeyPressed(key) && now.After(*repeatAt):
			*repeatAt = now.Add(repeatInterval)
		default:
			continue
		}
		cursor.moveTo(cursor.To.Neighbours()[direction])
		camera.follow(cursor.To)
	}
	if inpututil.IsKeyJustReleased(keys.drag) {
		cursor.release(now, couch.world)
	}
}
