package replication_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/nettest"
)

// narrowFields has the widths whose change is no longer than the code for no change, and some others.
type narrowFields struct {
	Flag, Other bool
	One         uint8   `net:"min=0,max=1"`
	Two         uint8   `net:"min=0,max=3"`
	Three       int8    `net:"min=-3,max=3"`
	Notch       float32 `net:"min=0,max=1,step=1"`
	Fine        float32 `net:"min=-8,max=8,step=0.25"`
	Byte        uint8
	Wide        int64
	Exact       float64
}

func TestAnyFieldThatChangesAloneIsSent(t *testing.T) {
	g := runner.NewGame()
	archenet.Reconcile[narrowFields](g)
	m := runner.Start(t, g, nettest.Config{}, 2)
	body := m.Body(m.Clients[0])
	archenet.Set(m.World, body, narrowFields{})
	m.Play(time.Second)

	for i := range reflect.TypeFor[narrowFields]().NumField() {
		for _, value := range []int{1, 0} {
			sent := archenet.Get[narrowFields](m.World, body)
			if field := reflect.ValueOf(sent).Elem().Field(i); field.Kind() == reflect.Bool {
				field.SetBool(value == 1)
			} else {
				field.Set(reflect.ValueOf(value).Convert(field.Type()))
			}
			m.Play(time.Second / 2)
			for _, c := range m.Clients {
				require.Equal(t, sent, archenet.Get[narrowFields](c.World, m.Copy(c, body)), "field %d", i)
			}
		}
	}
}
