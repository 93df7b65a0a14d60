package rewrite

import "crypto/sha256"

// A Segment is data that the original module puts in its memory at the start.
type Segment struct {
	Address    uint32 // in memory
	From, Size uint32 // in the original module
}

// outline returns the rewritten module without the code of its functions, and if possible without its data.
func (w *rewriter) outline(moduleSize int) []byte {
	var functions list
	for range w.sections[sectionCode].n {
		functions.add(3, 0, opUnreachable, opEnd)
	}
	if w.sections[sectionCode] = functions; w.dataIsPlain(moduleSize) {
		w.sections[sectionData] = list{}
	} else {
		w.Data = nil
	}
	// wazero knows a module by its hash, and this makes the hash depend on what was left out.
	sum := sha256.Sum256(w.Code)
	return appendSized(append(w.encode(0), sectionCustom), append(appendSized(nil, exportPrefix+"outline"), sum[:]...))
}

// dataIsPlain reports whether the host can put the data in memory itself. No instruction may name a segment, and the data must
// fit. It must also lie close together, since the host keeps a copy that no limit counts.
func (w *rewriter) dataIsPlain(moduleSize int) bool {
	from, to := w.MemoryBytes, int64(0)
	for _, s := range w.Data {
		from, to = min(from, int64(s.Address)), max(to, int64(s.Address)+int64(s.Size))
	}
	return w.dataCount == nil && len(w.Data) == int(w.sections[sectionData].n) &&
		to <= w.MemoryBytes && w.MemoryBytes <= maxSize && to-from <= 2*int64(moduleSize)
}
