package ecs_test

import (
	"testing"

	arche "github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"

	"github.com/archenet/archenet/ecs"
)

func TestATypeThatTheWorldHasNeverSeenIsAbsentDuringAQuery(t *testing.T) {
	type sprite struct{ Frame int }
	w, everything := arche.NewWorld(), arche.All()
	e := w.NewEntity()
	query := w.Query(&everything)
	assert.Nil(t, ecs.Get[sprite](&w, e))
	assert.False(t, ecs.Has[sprite](&w, e))
	query.Close()

	ecs.Set(&w, e, sprite{3})
	assert.Equal(t, &sprite{3}, ecs.Get[sprite](&w, e))
}
