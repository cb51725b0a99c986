package audit

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/archenet/archenet/internal/pin"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication"
)

func TestATypeInAPackagesInternalFolderIsBuiltIn(t *testing.T) {
	a := &Auditor{live: &state.World{}}
	assert.True(t, a.newTypeInfo(reflect.TypeFor[replication.Predictors](), false).builtin)
	assert.True(t, a.newTypeInfo(reflect.TypeFor[pin.Pins](), true).builtin)
	assert.False(t, a.newTypeInfo(reflect.TypeFor[state.Value](), false).builtin)
}
