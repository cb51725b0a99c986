package store

// Version is what one snapshot told one client about a block, or about its private section.
type Version struct {
	Tick int64
	// Serial is zero only in [NoVersion]. The server also numbers a client's private sections with it.
	Serial int64
	Page   *Page
	// Present is the entities that exist for this client. Of those, Sent have a value in this version, and Returned have
	// been out of sight since the baseline.
	Present, Sent, Returned uint64
	// Streamed is true on a client if the version came in a packet with no sequence, which makes it long-kept.
	Streamed bool
}

// NoVersion stands for a missing version. It is never written to.
var NoVersion Version

// Replace sets v to next. It retains the new page and releases the old.
func (v *Version) Replace(next Version) {
	next.Page.Retain()
	v.Page.Release()
	*v = next
}

// Converted returns the version as a client's world takes it: with its page in the client's own types.
func (v Version) Converted() Version {
	if v.Page != nil && v.Page.Converted != nil {
		v.Page = v.Page.Converted
	}
	return v
}
