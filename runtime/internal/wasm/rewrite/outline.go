package rewrite

import "crypto/sha256"

// A Segment is data that the original module puts in its memory at the start.
type Segment struct {
	Address    uint32 // in memory
	From, Size uint32 // in the original module
}

// outline returns the rewritten module without the code of its functions and without [Module.Data].
func (w *rewriter) outline(code []byte) []byte {
	var functions list
	for range w.sections[sectionCode].n {
		functions.add(3, 0, opUnreachable, opEnd)
	}
	w.sections[sectionCode] = functions
	if !w.dataFits {
		w.Data = nil
	} else if w.sections[sectionData] = w.passiveData; w.dataCount == nil { // No instruction can name a segment.
		w.sections[sectionData] = list{}
	}
	// wazero knows a module by its hash, and this makes the hash depend on what was left out.
	sum := sha256.Sum256(code)
	return appendSized(append(w.encode(0), sectionCustom), append(appendSized(nil, exportPrefix+"outline"), sum[:]...))
}
