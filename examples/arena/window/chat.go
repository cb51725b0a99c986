//go:build !js

package window

import (
	"slices"
	"time"
	"unicode/utf8"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/inpututil"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
)

const (
	chatLines = 4
	chatTime  = 8 * time.Second
)

// chat is the last few lines, and the one being typed.
type chat struct {
	now    time.Time
	lines  []chatLine
	typing bool
	draft  string
}

type chatLine struct {
	text  string
	tint  tint
	heard time.Time
}

func (c *chat) hear(message rules.Chat) {
	from, text := legibleName(archenet.PlainText(message.From)), archenet.PlainText(message.Text)
	line := chatLine{from + ": " + legible(text), ink, c.now}
	switch {
	case from == "":
		line.text, line.tint = legibleNotice(text), dimInk
	case message.Spectator:
		line.text, line.tint = "[spectator] "+line.text, blue
	}
	c.lines = append(c.lines[max(0, len(c.lines)-chatLines+1):], line)
}

func (c *chat) expire(now time.Time) {
	c.now = now
	c.lines = slices.DeleteFunc(c.lines, func(line chatLine) bool { return now.Sub(line.heard) >= chatTime })
}

func (c *chat) readKeys(client *archenet.Client[rules.Input]) {
	if c.typing {
		c.append(ebiten.AppendInputChars(nil))
	}
	switch {
	case inpututil.IsKeyJustPressed(ebiten.KeyEnter), inpututil.IsKeyJustPressed(ebiten.KeyNumpadEnter):
		c.enter(client)
	case inpututil.IsKeyJustPressed(ebiten.KeyEscape):
		c.typing, c.draft = false, ""
	case typed(ebiten.KeyBackspace):
		_, size := utf8.DecodeLastRuneInString(c.draft)
		c.draft = c.draft[:len(c.draft)-size]
	}
}

func (c *chat) append(letters []rune) {
	c.draft = rules.ChatLimit.Cut(c.draft + string(letters))
}

// enter starts a line, or sends it.
func (c *chat) enter(client *archenet.Client[rules.Input]) {
	if c.draft != "" {
		if err := archenet.Send(client, rules.Say{Text: c.draft}); err != nil {
			c.hear(rules.Chat{Text: "not sent: " + err.Error()})
		}
	}
	c.typing, c.draft = !c.typing, ""
}

func (c *chat) draw(p *painter) {
	const lineHeight, room, indent = 20, rules.Width*unit - 32, 24
	y := floorBox.Max.Y - 18
	write := func(words string, t tint) {
		rows := wrap(words, func(row string) bool { return p.width(row, plain) <= room-indent })
		for i, row := range slices.Backward(rows) {
			x := floorBox.Min.X + 14 + indent*float32(min(i, 1)) // so that no row can pass for a line of its own
			p.fill(box(x-6, y-lineHeight/2, p.width(row, plain)+12, lineHeight), page.faded(0.7*t.a))
			p.write(row, xy(x, y), plain.in(t))
			y -= lineHeight
		}
	}
	if c.typing {
		write("Say: "+legible(c.draft)+"_", amber)
	}
	for _, line := range slices.Backward(c.lines) {
		write(line.text, line.tint.faded(min(1, float32((chatTime-c.now.Sub(line.heard)).Seconds()))))
	}
}
