package audit

// BytesVisited returns how many bytes have been copied into the shadows or compared with them.
func (a *Auditor) BytesVisited() int64 { return a.bytesVisited }
