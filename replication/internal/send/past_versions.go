package send

import (
	"iter"
)

// pastVersion is a former baseline of a block, which sent other entities than the baseline that followed it.
type pastVersion struct {
	sentVersion
	// rows is the entities that it sent and that every later baseline has held back. It is still their baseline.
	rows uint64
	next pastIndex
}

// pastIndex is an index into [pastVersions.all] plus one, or zero for none.
type pastIndex int32

// pastVersions has the past versions of all of a client's blocks. Those of each block are a list, newest first.
type pastVersions struct {
	all   []pastVersion
	free  pastIndex
	inUse int
}

func (pv *pastVersions) at(i pastIndex) *pastVersion { return &pv.all[i-1] }

// supersede updates a block's list for the version of a snapshot that is about to replace its baseline.
func (pv *pastVersions) supersede(pb *peerBlock, next *sentBlock, snapshot int64) {
	if next.sent != pb.base.sent {
		pb.ackedAlike = 1
		if pb.base.sent == 0 {
			pb.acked = 1
		} else {
			pv.push(pb)
		}
	}
	pb.olderRows = 0
	for link := &pb.past; *link != 0; {
		v := pv.at(*link)
		v.rows &= next.present &^ next.sent
		if snapshot-v.snapshot >= maxRecent && (v.rows == 0 || !pb.usable(&v.sentVersion)) {
			pv.unlink(link)
			continue
		}
		pb.olderRows, link = pb.olderRows|v.rows, &v.next
	}
}

func (pv *pastVersions) push(pb *peerBlock) {
	if pv.free == 0 {
		pv.all = append(pv.all, pastVersion{})
		pv.free = pastIndex(len(pv.all))
	}
	i, v := pv.free, pv.at(pv.free)
	pv.free = v.next
	*v = pastVersion{pb.base, pb.base.sent, pb.past}
	pb.past = i
	pv.inUse++
}

func (pv *pastVersions) unlink(link *pastIndex) {
	i, v := *link, pv.at(*link)
	*link = v.next
	*v = pastVersion{next: pv.free}
	pv.free = i
	pv.inUse--
}

func (pv *pastVersions) dropAll(pb *peerBlock) {
	for pb.past != 0 {
		pv.unlink(&pb.past)
	}
	pb.olderRows = 0
}

// sentAt returns the entities that were sent by the acknowledged version of so many snapshots before the block's baseline.
func (pv *pastVersions) sentAt(pb *peerBlock, back uint) uint64 {
	sent := pb.base.sent
	if pb.ackedAlike>>back&1 != 0 {
		return sent
	}
	for i := pb.past; i != 0 && pv.at(i).snapshot >= pb.base.snapshot-int64(back); i = pv.at(i).next {
		sent = pv.at(i).sent
	}
	return sent
}

// withRows walks the block's past versions that are the baseline of an entity.
func (pv *pastVersions) withRows(pb *peerBlock) iter.Seq[*pastVersion] {
	return func(yield func(*pastVersion) bool) {
		for i, rest := pb.past, pb.olderRows; rest != 0; i = pv.at(i).next {
			v := pv.at(i)
			if v.rows != 0 && !yield(v) {
				return
			}
			rest &^= v.rows
		}
	}
}

// oldestAge returns the age at a tick of the block's oldest usable version that is the baseline of an entity, or zero.
func (pv *pastVersions) oldestAge(pb *peerBlock, tick int64) (age int64) {
	for v := range pv.withRows(pb) {
		if pb.usable(&v.sentVersion) {
			age = tick - v.tick
		}
	}
	return age
}
