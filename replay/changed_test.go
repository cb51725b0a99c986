package replay_test

import (
	"bytes"
	"os"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/nettest"
	"github.com/archenet/archenet/replay"
)

// These are the types of a later build of the game in game_test.go.
type (
	Spot struct {
		Y    float64
		East float64 `net:"min=-500,max=500,step=0.25,was=X"`
	}
	Morsel struct {
		Life   int8
		Eaten  bool
		Author ecs.Entity `net:"was=Owner|By"`
	}
	Weather struct{ Wind int16 }
	Thud    struct{ Size float32 }
	Said    struct {
		To   uint8
		Text string `net:"maxlen=3"`
	}
	Alarm struct{ Loud bool }
)

func patchedGame() *archenet.Game[struct{}] {
	g := archenet.NewGame[struct{}](archenet.Version("2"), archenet.TickRate(30))
	archenet.Reconcile[Spot](g, archenet.Interpolate(), archenet.Formerly("Place"), archenet.Default(Spot{Y: 7, East: 99}))
	archenet.Replicate[Morsel](g, archenet.Named("Crumb"))
	archenet.ReplicateResource[Total](g)
	archenet.ReplicateResource[Weather](g, archenet.Default(Weather{3}))
	archenet.Event[Alarm](g)
	archenet.Event[Thud](g, archenet.Formerly("Dropped"))
	archenet.Message[Alarm](g)
	archenet.Message[Said](g, archenet.Formerly("Chat"))
	return g
}

func TestALaterBuildShowsWhatTheFirstDoesOfARecordingOfVersionOne(t *testing.T) {
	content, err := os.ReadFile("testdata/version1.replay")
	require.NoError(t, err)
	oldWorld, newerWorld := newWorld(), newWorld()
	old, err := archenet.Watch(open(t, content), newGame(0), oldWorld)
	require.NoError(t, err)
	newer, err := archenet.Watch(open(t, content), patchedGame(), newerWorld)
	require.NoError(t, err)
	assert.Empty(t, old.Differences())
	assert.Subset(t, newer.Differences(), []string{
		"component Label is gone", "component Spot was Place", "Spot.Y is new", "Spot.East was Place.X", "Morsel.Life was int32, and is int8", "event Alarm is new",
	})

	var wantEvents, events []Thud
	var wantMessages, messages []Said
	archenet.OnPlayedEvent(old, func(e Dropped, _ archenet.Heard) { wantEvents = append(wantEvents, Thud{float32(e.Size)}) })
	archenet.OnPlayedEvent(newer, func(e Thud, _ archenet.Heard) { events = append(events, e) })
	archenet.OnPlayedMessage(old, func(_ archenet.Player, m Chat) {
		wantMessages = append(wantMessages, Said{Text: m.Text[:min(3, len(m.Text))]})
	})
	archenet.OnPlayedMessage(newer, func(_ archenet.Player, m Said) { messages = append(messages, m) })
	places, crumbs := map[float32]bool{}, 0
	for !old.Done() {
		require.NoError(t, old.Advance(45*time.Millisecond))
		require.NoError(t, newer.Advance(45*time.Millisecond))
		require.Equal(t, old.Tick(), newer.Tick())
		require.Equal(t, ecs.GetResource[Total](oldWorld), ecs.GetResource[Total](newerWorld))
		for id := range archenet.NetID(200) {
			if place := archenet.Get[archenet.View[Place]](oldWorld, old.Entity(id)); place != nil {
				spot := archenet.Get[archenet.View[Spot]](newerWorld, newer.Entity(id)).Value
				require.InDelta(t, place.Value.X, spot.East, 1e-4)
				require.Equal(t, 7.0, spot.Y)
				places[place.Value.X] = true
			}
			if crumb := archenet.Get[Crumb](oldWorld, old.Entity(id)); crumb != nil && !crumb.By.IsZero() {
				author := newer.Entity(archenet.Get[archenet.Networked](oldWorld, crumb.By).ID)
				require.Equal(t, Morsel{Life: int8(crumb.Life), Author: author}, *archenet.Get[Morsel](newerWorld, newer.Entity(id)))
				crumbs++
			}
		}
	}
	assert.Greater(t, min(len(places), crumbs), 20)
	assert.NotEmpty(t, events)
	assert.NotEmpty(t, messages)
	assert.Equal(t, wantEvents, events)
	assert.Equal(t, wantMessages, messages)
	assert.Equal(t, Weather{3}, *ecs.GetResource[Weather](newerWorld))

	_, err = archenet.Verify(open(t, content), patchedGame(), newWorld())
	assert.ErrorIs(t, err, replay.ErrOtherGame)
	assert.ErrorContains(t, err, "only the same game can verify it")
}

// watchAs records an entity with a component, and returns what a build in which that is a New shows of it.
func watchAs[New, Old any](t *testing.T, value Old) (shown New, err error) {
	old, newer := archenet.NewGame[Input](), archenet.NewGame[Input](archenet.Version("2"))
	archenet.Replicate[Old](old, archenet.Named("Thing"))
	archenet.Replicate[New](newer, archenet.Named("Thing"))
	m, err := nettest.New(old, nettest.Config{})
	require.NoError(t, err)
	e := m.World.NewEntity()
	archenet.Set(m.World, e, value)
	archenet.Set(m.World, e, archenet.Networked{})
	var file bytes.Buffer
	recording, err := m.Server.Record(&file, archenet.RecordConfig{Inline: true})
	require.NoError(t, err)
	require.NoError(t, m.Run(time.Second))
	require.NoError(t, recording.Close())

	w := newWorld()
	p, err := archenet.Watch(open(t, file.Bytes()), newer, w)
	if err != nil {
		return shown, err
	}
	require.NoError(t, p.Advance(time.Second/2))
	return *archenet.Get[New](w, p.Entity(archenet.Get[archenet.Networked](m.World, e).ID)), nil
}

func assertWatchedAs[Old, New any](t *testing.T, value Old, want New) {
	t.Helper()
	shown, err := watchAs[New](t, value)
	require.NoError(t, err)
	assert.Equal(t, want, shown)
}

func TestANumberBecomesTheNearestThatItsNewTypeHolds(t *testing.T) {
	type old struct {
		A, B, C, D int32
		E          uint64
		F, G       float32    `net:"min=-300,max=300,step=0.25"`
		H          int16      `net:"min=-9,max=-2"`
		Turn       [4]float32 `net:"quat"`
	}
	type newer struct {
		A, B int8
		C    uint8
		D    float64
		E    int64
		F    int16
		G    float64 `net:"min=-1,max=1,step=0.1"`
		H    int64
		Turn [4]float32
	}
	assertWatchedAs(t, old{-300, 300, -5, -7, 1<<64 - 1, -20.75, 200.25, -3, [4]float32{0, 0, 0, 1}},
		newer{-128, 127, 0, -7, 1<<63 - 1, -21, 200.25, -3, [4]float32{0, 0, 0, 1}})
}

func TestCollectionsAreConvertedElementByElement(t *testing.T) {
	type oldItem struct {
		Count int8
		Name  string
		Worn  bool
	}
	type item struct {
		Title string `net:"maxlen=2,was=Name"`
		Count int32
		Gems  [70]int16
	}
	type old struct {
		Bag    []oldItem          `net:"maxlen=8"`
		ByName map[string]oldItem `net:"maxlen=8"`
		ByID   map[int8]uint8     `net:"maxlen=8"`
		Grid   [3000]uint8
		Wide   []int32 `net:"maxlen=1000"`
		Sign   string
	}
	type newer struct {
		Sign   []byte            `net:"maxlen=8"`
		Pack   []item            `net:"maxlen=2,was=Bag"`
		ByName map[string]item   `net:"maxlen=8"`
		ByID   map[int32]float32 `net:"maxlen=8"`
		Grid   [4000]uint16
		Wide   []uint8 `net:"maxlen=1000"`
	}
	before := old{
		Bag: []oldItem{{-1, "axe", true}, {2, "aé", false}, {3, "cut", false}}, ByName: map[string]oldItem{"b": {4, "x", true}, "a": {}},
		ByID: map[int8]uint8{-2: 1, 5: 200}, Grid: [3000]uint8{1, 2999: 255}, Wide: make([]int32, 600), Sign: "hi",
	}
	after := newer{
		Pack: []item{{Title: "ax", Count: -1}, {Title: "a", Count: 2}}, ByName: map[string]item{"b": {Title: "x", Count: 4}, "a": {}},
		ByID: map[int32]float32{-2: 1, 5: 200}, Grid: [4000]uint16{1, 2999: 255}, Wide: make([]uint8, 600), Sign: []byte("hi"),
	}
	before.Wide[599], after.Wide[599] = 1000, 255
	assertWatchedAs(t, before, after)
}

func TestANameThatHasMovedGoesWithItsField(t *testing.T) {
	type oldPoint struct{ X, Y int8 }
	type point struct {
		East int8 `net:"was=X"`
		Y    int8
	}
	type old struct {
		Home  [2]oldPoint
		Score int8
	}
	type newer struct {
		Score int8
		Best  int8     `net:"was=Score"`
		Base  [3]point `net:"was=Home"`
	}
	assertWatchedAs(t, old{[2]oldPoint{{1, 2}, {3, 4}}, 5}, newer{Best: 5, Base: [3]point{{1, 2}, {3, 4}}})
}

func TestAChangeThatCannotBeConvertedNamesTheField(t *testing.T) {
	type old struct {
		Name  int32
		Slots [4]int8
		Marks map[int32]bool `net:"maxlen=4"`
	}
	_, asString := watchAs[struct{ Name string }](t, old{})
	_, asLongArray := watchAs[struct{ Slots [100]int8 }](t, old{})
	_, asStruct := watchAs[struct{ Name struct{ First int32 } }](t, old{})
	_, narrowKeys := watchAs[struct {
		Marks map[int8]bool `net:"maxlen=4"`
	}](t, old{})
	for field, err := range map[string]error{"Thing.Name (int32)": asString, "Thing.Slots[0]": asLongArray, "Name.First": asStruct, "Thing.Marks[].(key)": narrowKeys} {
		assert.ErrorIs(t, err, replay.ErrOtherGame)
		assert.ErrorContains(t, err, field)
		assert.ErrorContains(t, err, "give the field a new name")
	}
}

func TestAMistakeInAFormerNameOrADefaultFailsAtStartUp(t *testing.T) {
	type Sloppy struct {
		X int8 `net:"was=Old.X"`
	}
	g := archenet.NewGame[Input]()
	archenet.Replicate[Sloppy](g)
	archenet.Replicate[Spot](g, archenet.Default(Weather{}))
	assert.ErrorContains(t, g.Err(), `Sloppy.X has the bad tag "was=Old.X"`)
	assert.ErrorContains(t, g.Err(), "Spot has a Default of the type replay_test.Weather: give it a replay_test.Spot")
}
