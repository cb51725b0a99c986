package layout

import (
	"slices"
	"strings"
)

// rename is a field's tag "was": the names that it has had before, for reading what was stored then.
type rename struct {
	path  string
	names []string
}

// formerPaths returns the paths that a leaf may have had. renames has those of outer fields before those within them.
func formerPaths(path string, renames []rename) []string {
	all := []string{path}
	// The innermost goes first, since that leaves the start of each path as it is.
	for _, r := range slices.Backward(renames) {
		if !isWithin(path, r.path) {
			continue
		}
		around := r.path[:strings.LastIndexByte(r.path, '.')+1]
		for _, known := range all {
			for _, name := range r.names {
				all = append(all, around+name+known[len(r.path):])
			}
		}
	}
	return all[1:]
}

// shareRenames gives the layout, and those of its elements, the renames of the whole type.
func (l *Layout) shareRenames(renames []rename) {
	l.renames = renames
	for i := range l.tail {
		if tf := &l.tail[i]; tf.kind != stringKind && tf.kind != codecKind {
			tf.element.shareRenames(renames)
		}
	}
}
