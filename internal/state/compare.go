package state

import (
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"iter"
	"slices"
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/mark"
)

// Hash returns a hash of the entities' IDs and exact marked state.
func (w *World) Hash(entities iter.Seq2[ecs.NetID, arche.Entity]) string {
	hash := fnv.New64a()
	var value Value
	var bytes []byte
	for id, e := range entities {
		w.Everything.Load(&value, e)
		value.Flatten()
		bytes = binary.LittleEndian.AppendUint64(bytes[:0], uint64(id))
		for _, words := range [][]uint64{value.Shape.Set[:], value.Words} {
			for _, word := range words {
				bytes = binary.LittleEndian.AppendUint64(bytes, word)
			}
		}
		hash.Write(bytes)
	}
	return fmt.Sprintf("%016x", hash.Sum64())
}

// Copy is a client's copy of an entity.
type Copy struct {
	World            *World
	Entity           arche.Entity
	Owned, Predicted bool
}

func (c Copy) isSent(component *Component) bool {
	switch component.Audience {
	case mark.OwnerOnly:
		return c.Owned
	case mark.Predictors:
		return c.Owned || c.Predicted
	case mark.Guests:
		return c.Predicted && (!c.Owned || c.World.Has(c.Entity, c.World.IDs.Origin))
	}
	return true
}

// Compare returns the first way in which a copy differs from the server's entity e, or nil. It leaves out the types that
// differ between their builds.
func (w *World) Compare(e arche.Entity, copied Copy) error {
	for _, onServer := range w.Sent {
		at := slices.IndexFunc(copied.World.Sent, func(c *Component) bool { return c.Name == onServer.Name })
		if at < 0 {
			continue
		}
		onClient := copied.World.Sent[at]
		wanted, has := w.Has(e, onServer.ID) && copied.isSent(onServer), copied.World.Has(copied.Entity, onClient.ID)
		if wanted != has {
			return fmt.Errorf("%s is on the client: %v, but should be: %v", onServer.Name, has, wanted)
		}
		if !has || onClient.Layout != onServer.Layout && !slices.Equal(onClient.Describe(""), onServer.Describe("")) {
			continue
		}
		if err := w.compareAt(e, onServer, onClient, copied, copied.World.Pointer(copied.Entity, onClient)); err != nil {
			return err
		}
		if onServer.Relation {
			target := copied.World.Directory.Resolve(w.Directory.Word(w.Relations().Get(e, onServer.ID)))
			if got := copied.World.Relations().Get(copied.Entity, onClient.ID); got != target && (copied.World.Alive(got) || !target.IsZero()) {
				return fmt.Errorf("%s has another target on the client", onServer.Name)
			}
		}
		if !onClient.HasView() {
			continue
		}
		view := copied.World.Get(copied.Entity, onClient.ViewID)
		if view == nil {
			return fmt.Errorf("%s has no view on the client", onServer.Name)
		}
		if err := w.compareAt(e, onServer, onClient, copied, view); err != nil {
			return fmt.Errorf("the view of %w", err)
		}
	}
	return nil
}

// compareAt accepts a value within tolerance or, for a watcher, one that quantises as the server's does.
func (w *World) compareAt(e arche.Entity, c, onClient *Component, copied Copy, clientValue unsafe.Pointer) error {
	// The server's references are encoded as the client would resolve them. Neither context counts clamped values.
	clientDirectory := copied.World.Directory
	serverContext := &layout.Context{ToWord: func(p unsafe.Pointer) uint64 {
		return clientDirectory.Word(clientDirectory.Resolve(w.Context.ToWord(p)))
	}}
	clientContext := &layout.Context{ToWord: copied.World.Context.ToWord}
	encodeBoth := func(form layout.Form) (server, client []uint64) {
		return c.Layout.Append(nil, w.Pointer(e, c), form, serverContext), onClient.Layout.Append(nil, clientValue, form, clientContext)
	}
	if server, client := encodeBoth(layout.Quantized); !copied.Predicted && slices.Equal(server, client) {
		return nil
	}
	server, client := encodeBoth(layout.Exact)
	n := len(c.Layout.Fields())
	for _, d := range c.Layout.Differences(server[:n], server[n:], client[:n], client[n:], c.Tolerance, nil) {
		return fmt.Errorf("%s is %s on the server, but %s on the client", d.Field, d.A, d.B)
	}
	return nil
}
