package rooms_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/rooms"
)

func TestAClientThatNamesNoRoomPlaysInTheDefault(t *testing.T) {
	s := newSite(t, rooms.Config{})
	p := s.try(archenet.ClientConfig{})
	s.requireMoves(p)
	assert.Equal(t, []string{rooms.Default}, s.names())
	p.Close()
	s.play(31 * time.Second)
	assert.Empty(t, s.names())
}
