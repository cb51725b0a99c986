package rules_test

import (
	"flag"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/archenet/archenet/examples/arena/rules"
)

func TestANameIsCutBetweenCharactersByTheirCountOrTheirBytes(t *testing.T) {
	for character, fit := range map[string]int{
		"a": 20, "é": 20, "e\u0301": 20, "語": 20, "م": 20, "ễ": 20, "🙂": 16, "🇪🇸": 8, "กำ": 10, "👨\u200d👩\u200d👧": 3,
		"a" + strings.Repeat("\u0301", 40): 0,
	} {
		assert.Equal(t, strings.Repeat(character, fit), rules.NameLimit.Cut(strings.Repeat(character, 30)))
	}
}

func TestACutTextIsItsOwnBeginningAndIsNotCutAgain(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "1"))
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringN(0, 40, -1).Draw(t, "text")
		cut := rules.NameLimit.Cut(text)
		assert.True(t, strings.HasPrefix(text, cut))
		assert.LessOrEqual(t, len(cut), rules.MaxNameBytes)
		assert.Equal(t, cut, rules.NameLimit.Cut(cut))
	})
}

func TestWhatIsInsertedIsCutAndWhatFollowsIsKept(t *testing.T) {
	limit := rules.TextLimit{Characters: 4, Bytes: 8}
	assert.Equal(t, "aX", limit.CutBefore("aX", "b"))
	assert.Equal(t, "aX", limit.CutBefore("aXYZ", "bc"))
	assert.Equal(t, "a語", limit.CutBefore("a語語", "語"), "the bytes run out first")
	assert.Empty(t, limit.CutBefore("X", "abcd"))
}
