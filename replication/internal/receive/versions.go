package receive

import (
	"slices"

	"github.com/archenet/archenet/replication/internal/store"
)

// versions is a client's recent versions of a block or of its private section, oldest first.
type versions []store.Version

// at returns the version of a tick, or nil if it is not kept. The pointer is valid until the next add.
func (vs versions) at(tick int64) *store.Version {
	for i := len(vs) - 1; i >= 0 && vs[i].Tick >= tick; i-- {
		if vs[i].Tick == tick {
			return &vs[i]
		}
	}
	return nil
}

// Newest returns the newest version, or [store.NoVersion] if there is none.
func (vs versions) Newest() *store.Version {
	if len(vs) == 0 {
		return &store.NoVersion
	}
	return &vs[len(vs)-1]
}

// add keeps v, and drops what is older than any baseline that the server can still name.
func (vs *versions) add(v store.Version, oldestNeeded, longKeptSince int64) {
	// A few more are kept, because a packet that was overtaken names older baselines.
	const spare = 6
	at := len(*vs)
	for at > 0 && (*vs)[at-1].Tick > v.Tick {
		at--
	}
	if at > 0 && (*vs)[at-1].Tick == v.Tick {
		return
	}
	v.Page.Retain()
	*vs = slices.Insert(*vs, at, v)
	drop := 0
	for drop+spare < len(*vs) && (*vs)[drop+spare].Tick < oldestNeeded {
		drop++
	}
	vs.dropOldest(drop)
	if len(*vs) > store.KeptVersions {
		vs.thin(longKeptSince)
	}
}

// thin drops the versions before the newest [store.KeptVersions], except for the long-kept ones.
func (vs *versions) thin(longKeptSince int64) {
	old, kept := len(*vs)-store.KeptVersions, 0
	for i, v := range (*vs)[:old] {
		isLongKept := store.IsKeptLong(v.Tick, longKeptSince) || v.Streamed && v.Tick >= longKeptSince
		// A server that streamed every version could otherwise make each add slow.
		if isLongKept && old-i <= 3*store.KeptVersions {
			(*vs)[kept] = v
			kept++
		} else {
			v.Page.Release()
		}
	}
	*vs = slices.Delete(*vs, kept, old)
}

func (vs *versions) dropOldest(n int) {
	for _, v := range (*vs)[:n] {
		v.Page.Release()
	}
	*vs = slices.Delete(*vs, 0, n)
}
