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
	// maxDraft is the bytes that a [rules.Say] holds.
	maxDraft = 120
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
	line := chatLine{archenet.PlainText(message.Text), dimInk, c.now}
	if message.From != "" {
		line.text, line.tint = archenet.PlainText(message.From)+": "+line.text, ink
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
	for _, letter := range letters {
		if longer := c.draft + string(letter); len(longer) <= maxDraft {
			c.draft = longer
		}
	}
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
	const lineHeight, room = 20, rules.Width*unit - 32
	at := xy(floorBox.Min.X+14, floorBox.Max.Y-18)
	write := func(words string, t tint) {
		words = p.fitted(words, room, plain)
		p.fill(box(at.X-6, at.Y-lineHeight/2, p.width(words, plain)+12, lineHeight), page.faded(0.7*t.a))
		p.write(words, at, plain.in(t))
		at.Y -= lineHeight
	}
	if c.typing {
		write("Say: "+c.draft+"_", amber)
	}
	for _, line := range slices.Backward(c.lines) {
		write(line.text, line.tint.faded(min(1, float32((chatTime-c.now.Sub(line.heard)).Seconds()))))
	}
}
