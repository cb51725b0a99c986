package store

// Version is what one snapshot told one client about a block, or about its private section.
type Version struct {
	Tick int64
	// Serial is zero in no version. The server counts a client's private sections with it.
	Serial int64
	Page   *Page
	// Present entities exist for this client. Of those, the sent ones have a value here, and the returned ones
	// have been out of sight since the baseline.
	Present, Sent, Returned uint64
}

// NoVersion is never written to.
var NoVersion Version

// Replace makes v a holder of next's page, in place of its own.
func (v *Version) Replace(next Version) {
	next.Page.Retain()
	v.Page.Release()
	*v = next
}
