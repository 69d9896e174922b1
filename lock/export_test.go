package lock

// Queued returns how many keys have waiters in this process, and how many wait behind their first.
func (l *locker) Queued() (keys, behind int) {
	l.lines.mu.Lock()
	defer l.lines.mu.Unlock()
	for _, ln := range l.lines.byKey {
		if ln.behind != nil {
			behind += ln.behind.Len()
		}
	}
	return len(l.lines.byKey), behind
}
