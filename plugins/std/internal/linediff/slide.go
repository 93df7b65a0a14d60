package linediff

import "cmp"

// A run is the changed lines, perhaps none, between two unchanged lines. Both sides have the same number of runs, and
// the nth run of one side faces the nth run of the other.
type run struct {
	*side
	start, end int
}

func (s *side) firstRun() *run {
	r := &run{side: s}
	r.grow()
	return r
}

func (r *run) size() int { return r.end - r.start }

func (r *run) grow() {
	for r.start > 0 && r.changed[r.start-1] {
		r.start--
	}
	for r.end < len(r.changed) && r.changed[r.end] {
		r.end++
	}
}

func (r *run) next() bool {
	if r.end == len(r.changed) {
		return false
	}
	r.start, r.end = r.end+1, r.end+1
	r.grow()
	return true
}

// up and down move the run by a line if that gives the same text. They move facing too, so that it stays opposite.
func (r *run) up(facing *run) bool {
	if r.start == 0 || r.lines[r.start-1] != r.lines[r.end-1] {
		return false
	}
	r.start, r.end = r.start-1, r.end-1
	r.changed[r.start], r.changed[r.end] = true, false
	r.grow()
	facing.start, facing.end = facing.start-1, facing.start-1
	facing.grow()
	return true
}

func (r *run) down(facing *run) bool {
	if r.end == len(r.lines) || r.lines[r.start] != r.lines[r.end] {
		return false
	}
	r.changed[r.start], r.changed[r.end] = false, true
	r.start, r.end = r.start+1, r.end+1
	r.grow()
	return facing.next()
}

// slide moves each run to where it reads best.
func (s *side) slide(other *side) {
	for r, facing := s.firstRun(), other.firstRun(); ; facing.next() {
		if r.size() > 0 {
			r.settle(facing)
		}
		if !r.next() {
			return
		}
	}
}

// settle merges the run with the runs that it can slide into. It then aligns the run with a change on the
// other side if it can, and otherwise with where the indentation suggests that a block begins and ends.
func (r *run) settle(facing *run) {
	highest, opposite := 0, -1
	for size := 0; size != r.size(); {
		size, opposite = r.size(), -1
		for moved := true; moved; {
			moved = r.up(facing)
		}
		highest = r.end
		for moved := true; moved; moved = r.down(facing) {
			if facing.size() > 0 {
				opposite = r.end
			}
		}
	}
	best := opposite
	if best < 0 {
		best = r.bestEnd(max(highest, r.end-r.size()-1, r.end-100))
	}
	for r.end > best {
		r.up(facing)
	}
}

func (r *run) bestEnd(highest int) (best int) {
	var bestIndent, bestPenalty int
	for end := highest; end <= r.end; end++ {
		indent, penalty := r.rateCut(end)
		indentAbove, penaltyAbove := r.rateCut(end - r.size())
		indent, penalty = indent+indentAbove, penalty+penaltyAbove
		if end == highest || 60*cmp.Compare(indent, bestIndent)+penalty <= bestPenalty {
			best, bestIndent, bestPenalty = end, indent, penalty
		}
	}
	return best
}

const blank = -1

// rateCut rates how bad it would be for a run to begin or end above a line. The weights are those of git's indent
// heuristic.
func (s *side) rateCut(line int) (indent, penalty int) {
	above, blanksAbove := s.nearestText(line-1, -1)
	below, blanksBelow := s.nearestText(line+1, 1)
	indent = blank
	if line < len(s.lines) {
		indent = indentOf(s.lines[line])
	} else {
		penalty += 21
	}
	if line == 0 {
		penalty++
	}
	if indent == blank {
		indent, blanksBelow = below, blanksBelow+1
	} else {
		blanksBelow = 0
	}
	penalty -= 30*blanksAbove + 24*blanksBelow
	switch spaced := blanksAbove+blanksBelow > 0; {
	case indent == blank, above == blank, indent == above:
	case indent > above && spaced:
		penalty += 10
	case indent > above:
		penalty -= 4
	case spaced:
		penalty += 17
	case below > indent:
		penalty += 24
	default:
		penalty += 23
	}
	return indent, penalty
}

// nearestText returns the indent of the first line from line on that is not blank.
func (s *side) nearestText(line, step int) (indent, blanks int) {
	for ; line >= 0 && line < len(s.lines); line += step {
		if indent := indentOf(s.lines[line]); indent != blank {
			return indent, blanks
		}
		if blanks++; blanks == 20 {
			return 0, blanks
		}
	}
	return blank, blanks
}

func indentOf(line string) (indent int) {
	const deepest = 200
	for i := range len(line) {
		switch line[i] {
		case ' ':
			indent++
		case '\t':
			indent += 8 - indent%8
		case '\r', '\n':
		default:
			return indent
		}
		if indent >= deepest {
			return deepest
		}
	}
	return blank
}
