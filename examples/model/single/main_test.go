package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFiveSecondsOfThrottleFinishOneLap(t *testing.T) {
	var board strings.Builder
	m := newPlayer(&board)
	m.TPS, m.FPS = 0, -1 // as fast as it can, drawing after each tick
	m.Run()
	assert.Equal(t, "lap 1\n", board.String())
}
