package window

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"

	"github.com/archenet/archenet/examples/arena/rules"
)

func TestNamesThatTheFontLacksAreStillToldApart(t *testing.T) {
	names := []string{"さくら", "たろう", "محمد", "أحمد", "Nguyễn", "Nguyền", "Nguyen", "🙂", "🙃"}
	beginnings := map[string]bool{}
	for _, name := range names {
		drawn := legibleName(name)
		assert.True(t, fontHas(drawn), name)
		assert.Equal(t, drawn+" joined", legibleNotice(name+" joined"))
		beginnings[drawn[:6]] = true
	}
	assert.Len(t, beginnings, len(names))
	assert.Regexp(t, `^#[0-9a-f]{5} Nguyen$`, legibleName("Nguyễn"))
	assert.Equal(t, "José Ωμέγα Юля", legibleName("José Ωμέγα Юля"))
	assert.Equal(t, "café Viet ? ??", legible("cafe\u0301 Việt 👨\u200d👩\u200d👧 日本"))
}

func TestALongLineWrapsAtASpaceWhereItCan(t *testing.T) {
	fits := func(row string) bool { return utf8.RuneCountInString(row) <= 8 }
	assert.Equal(t, []string{"un café ", "más ", "éééééééé", "éé"}, wrap("un café más "+strings.Repeat("é", 10), fits))
}

func TestTheWindowMarksASpectatorsChat(t *testing.T) {
	var c chat
	c.hear(rules.Chat{From: "red", Text: "hi"})
	c.hear(rules.Chat{From: "red", Text: "hi", Spectator: true})
	assert.Equal(t, []chatLine{{text: "red: hi", tint: ink}, {text: "[spectator] red: hi", tint: blue}}, c.lines)
}
