package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const twoTracks = "player,frame,x,y\na,0,1,2\na,1,1.5,2\nb,0,-3,4\nb,1,-3,5\n"

func TestSmoothMotionIsSmallWithNoHint(t *testing.T) {
	t.Parallel()
	assert.LessOrEqual(t, figuresOf(t, "trace -ticks 100")["bytes_per_snapshot"], 985.0)
}

func TestTracksAreReadAsPeopleSaveThem(t *testing.T) {
	for _, text := range []string{
		twoTracks,
		"\ufeff" + strings.ReplaceAll(twoTracks, "\n", "\r\n") + ",,,\r\n",
		"Y, team, X, Frame, Player\n5, red, -3, 1, b\n2, blue, 1.5, 1, a\n\n4, red, -3, 0, b\n2, blue, 1, 0, a",
	} {
		tracks, err := readTracks(strings.NewReader(text))
		require.NoError(t, err)
		assert.Equal(t, []track{{{1, 2}, {1.5, 2}}, {{-3, 4}, {-3, 5}}}, tracks)
	}
}

func TestBadTracksNameTheCause(t *testing.T) {
	for text, cause := range map[string]string{
		"":                                      `no column "player"`,
		strings.ReplaceAll(twoTracks, ",", ";"): "with commas between",
		"player,frame,x,y\n":                    "no rows",
		twoTracks + "b,2,,5":                    `line 6: x is ""`,
		twoTracks + "b,2,1,5,3":                 "line 6: it has 5 cells",
		twoTracks + "b,2,900,5":                 "outside ±512",
		twoTracks + "b,1,0,5":                   `"b" has frame 1 twice`,
		twoTracks + "c,1,0,5":                   `"c" has only one frame`,
	} {
		_, err := readTracks(strings.NewReader(text))
		assert.ErrorContains(t, err, cause)
	}
}

func FuzzTracks(f *testing.F) {
	f.Add(twoTracks)
	f.Fuzz(func(t *testing.T, text string) {
		tracks, err := readTracks(strings.NewReader(text))
		require.Equal(t, err == nil, len(tracks) > 0)
		for _, track := range tracks {
			assert.InDelta(t, 0, track.at(12345).X, trackExtent)
		}
	})
}
