package replication_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/ecs"
)

func TestClearingGivesBackALevelEntityWhoseRemovalWasOnlyPredicted(t *testing.T) {
	r := newRig(t)
	v, door := r.join(unlimited), r.spawn(Place{X: 3})
	set(r, door, ecs.Key{Value: 1})
	own := v.NewEntity()
	ecs.Set(v.World.World, own, ecs.Key{Value: 1})
	r.run(2)
	require.Equal(t, own, v.copyOf(door))
	v.Everything.Strip(own)
	v.Add(own, v.IDs.Removed)

	v.mirror.Clear()
	assert.Equal(t, &Place{X: 3}, get[Place](v.World, own))
	assert.Equal(t, own, v.Directory.Keyed(1))
	assert.False(t, v.Has(own, v.IDs.Removed) || v.Has(own, v.IDs.Networked))
}
