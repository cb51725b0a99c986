package ecs_test

import (
	"testing"

	arche "github.com/mlange-42/arche/ecs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/mark"
)

func TestRegistryListsTypesByNameAndKnowsRelations(t *testing.T) {
	type follows struct{ arche.Relation }
	r := ecs.NewRegistry()
	ecs.Mark[spark](r, mark.Options{Name: "ember"})
	ecs.Mark[health](r, mark.Options{})
	ecs.Mark[follows](r, mark.Options{})
	require.NoError(t, r.Err())

	var names []string
	for _, c := range r.Components() {
		if !c.Builtin {
			names = append(names, c.Name)
		}
		assert.Equal(t, c.Name == "follows", c.Relation)
	}

	assert.Equal(t, []string{"ember", "follows", "health"}, names)
}

func TestOneTypeMayBeAComponentAnEventAndAMessage(t *testing.T) {
	r := ecs.NewRegistry()
	ecs.Mark[spark](r, mark.Options{})
	ecs.MarkEvent[spark](r, mark.Options{})
	ecs.MarkMessage[spark](r, mark.Options{Unreliable: true})
	require.NoError(t, r.Err())

	ecs.MarkEvent[spark](r, mark.Options{})

	assert.EqualError(t, r.Err(), "archenet: spark is marked twice: mark it once, with all of its options")
}
