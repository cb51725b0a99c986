package window

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/builder/host"
	"github.com/archenet/archenet/examples/builder/internal/towntest"
	"github.com/archenet/archenet/examples/builder/rules"
	"github.com/archenet/archenet/nettest"
)

// sitDown returns a match with one client, that client's couch, and a function that lets time pass for both.
func sitDown(t *testing.T) (*towntest.Town, *couch, func(time.Duration)) {
	m := towntest.Start(t, nettest.Good, 1)
	c := newCouch(m.Clients[0].Client, m.Clients[0].World)
	return m, c, func(length time.Duration) { m.Play(length, func() { c.beginFrame(m.Now()) }) }
}

func (c *couch) dragAcross(index int, from, to rules.Spot) {
	cursor := c.cursors[index]
	cursor.moveTo(from)
	cursor.isDragging = true
	cursor.moveTo(to)
	cursor.release(c.now, c.world)
}

func TestASecondPlayerJoinsIsRefusedAloneAndLeaves(t *testing.T) {
	m, c, play := sitDown(t)
	c.toggleSecond()
	play(time.Second)
	first, second := rules.Spot{X: 9}, rules.Spot{X: 9, Y: 4}
	c.dragAcross(0, rules.Spot{}, first)
	c.dragAcross(1, rules.Spot{X: 9}, second)
	play(time.Second)
	assert.ElementsMatch(t, []rules.Cursor{{At: first}, {At: second}}, towntest.All[rules.Cursor](m.World))
	assert.Empty(t, c.cursors[0].notice)
	assert.Equal(t, "that tile is taken", c.cursors[1].notice.text)
	assert.Equal(t, []rules.Spot{first}, c.cursors[1].notice.spots)
	assert.EqualValues(t, 4, towntest.Stock(m.World).Spent[c.second.Player()])
	play(noticeTime)
	assert.Empty(t, c.cursors[1].notice)

	c.toggleSecond()
	play(time.Second)
	assert.Equal(t, []rules.Cursor{{At: first}}, towntest.All[rules.Cursor](m.World))
	assert.Equal(t, rules.Road, towntest.Map(m.World).At(second))
}

func TestASecondPlayerWhoIsKickedLosesTheirCursorAndIsToldWhy(t *testing.T) {
	m, c, play := sitDown(t)
	c.toggleSecond()
	play(time.Second)
	m.Server.Kick(m.Server.Players()[1], "bedtime")
	play(time.Second)
	assert.Len(t, c.cursors, 1)
	assert.Contains(t, c.cursors[0].notice.text, "bedtime")
}

func TestADragPassesOverRoadsAndAClickOnOneIsRefused(t *testing.T) {
	m, c, play := sitDown(t)
	c.dragAcross(0, rules.Spot{X: 2}, rules.Spot{X: 4})
	play(300 * time.Millisecond)
	c.dragAcross(0, rules.Spot{X: 6}, rules.Spot{X: -5})
	play(300 * time.Millisecond)
	assert.EqualValues(t, 7, towntest.Spent(m.World))
	assert.Empty(t, c.cursors[0].notice)

	c.dragAcross(0, host.Centre, host.Centre)
	play(300 * time.Millisecond)
	assert.Equal(t, reasonTexts[rules.Taken], c.cursors[0].notice.text)
}

func TestADragWaitsThroughAPauseWhichEndsAtTheSpeedThatItFound(t *testing.T) {
	m, c, play := sitDown(t)
	for range 4 {
		c.scaleSpeed(2)
		play(200 * time.Millisecond)
	}
	c.togglePause()
	play(500 * time.Millisecond)
	haulers := towntest.All[rules.Hauler](m.World)
	c.dragAcross(0, rules.Spot{}, rules.Spot{X: 9})
	play(time.Second)
	assert.Equal(t, haulers, towntest.All[rules.Hauler](m.World))
	assert.Len(t, c.cursors[0].waiting, 10)

	c.togglePause()
	play(500 * time.Millisecond)
	assert.EqualValues(t, archenet.MaxSpeed, m.Server.Speed())
	assert.Empty(t, c.cursors[0].waiting)
	assert.EqualValues(t, 10, towntest.Spent(m.World))
}

func TestEveryReasonHasAText(t *testing.T) {
	for reason := rules.OffMap; reason <= rules.OnlyWatching; reason++ {
		assert.NotEmpty(t, reasonTexts[reason], reason)
	}
}
