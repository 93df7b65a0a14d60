package gitobjects

import (
	"encoding/binary"
	"os"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
)

// A Graph is git's commit-graph, in the format of gitformat-commit-graph(5). It tells a commit's tree, parents and date
// without the cost of inflating the commit. It may lack recent commits. The zero Graph has none at all.
type Graph struct {
	layers []*layer // the base comes first
	// next is the first parent of the commit that was read last, which a walk usually asks for next.
	next struct {
		id    plumbing.Hash
		layer *layer
		row   int64
	}
}

// A layer is one file of a graph. Positions count the commits of all layers in order.
type layer struct {
	idTable
	first               int64 // position
	commits, extraEdges int64 // offsets
	filters             filters
}

// A Commit is what a walk through history needs to know of a commit.
type Commit struct {
	Tree    plumbing.Hash
	Parents []plumbing.Hash
	Date    int64 // the committer's, in seconds since 1970

	layer *layer // nil unless the commit is from a graph
	row   int64
}

// Graph returns the store's commit-graph. As git does, it leaves out a file that it cannot use.
func (s *Store) Graph() (g Graph) {
	for _, folder := range s.folders {
		if g.add(&s.pager, folder+"/info/commit-graph") {
			return g
		}
		const maxChainFile = 256 * (2*idSize + 1)
		chain := folder + "/info/commit-graphs/commit-graph-chain"
		if info, err := os.Stat(chain); err != nil || info.Size() > maxChainFile {
			continue
		}
		names, _ := os.ReadFile(chain)
		for name := range strings.FieldsSeq(string(names)) {
			if !plumbing.IsHash(name) || !g.add(&s.pager, folder+"/info/commit-graphs/graph-"+name+".graph") {
				break
			}
		}
		if g.layers != nil {
			return g
		}
	}
	return g
}

const commitRowSize = idSize + 16

func (g *Graph) add(pager *pager, name string) bool {
	const signature, headerSize, chunkRowSize = "CGPH\x01\x01", 8, 12
	f, err := pager.file(name)
	if err != nil || pager.err != nil {
		return false
	}
	header := string(f.bytes(0, headerSize))
	if pager.err != nil {
		pager.err = nil
		return false
	} else if !strings.HasPrefix(header, signature) || int(header[7]) != len(g.layers) {
		return false
	}
	type chunk struct{ at, size int64 }
	chunks := map[string]chunk{}
	for i := range int64(header[6]) {
		row := f.bytes(headerSize+i*chunkRowSize, 2*chunkRowSize)
		at, end := binary.BigEndian.Uint64(row[4:]), binary.BigEndian.Uint64(row[chunkRowSize+4:])
		if at > end || end > uint64(f.size) {
			return false
		}
		chunks[string(row[:4])] = chunk{int64(at), int64(end - at)}
	}
	table, ok := newIDTable(f, chunks["OIDF"].at, chunks["OIDL"].at)
	if !ok || chunks["OIDF"].size != fanoutSize || chunks["OIDL"].size != table.count*idSize || chunks["CDAT"].size != table.count*commitRowSize {
		return false
	}
	l := &layer{idTable: table, commits: chunks["CDAT"].at, extraEdges: chunks["EDGE"].at}
	if chunks["BIDX"].size == table.count*4 {
		l.filters = newFilters(f, chunks["BIDX"].at, chunks["BDAT"].at, chunks["BDAT"].size)
	}
	if len(g.layers) > 0 {
		below := g.layers[len(g.layers)-1]
		l.first = below.first + below.count
	}
	g.layers = append(g.layers, l)
	return true
}

// Commit returns a commit, unless the graph lacks it or is damaged.
func (g *Graph) Commit(id plumbing.Hash) (c Commit, ok bool) {
	l, row := g.next.layer, g.next.row
	ok = l != nil && g.next.id == id
	for i := 0; !ok && i < len(g.layers); i++ {
		l = g.layers[i]
		row, ok = l.search(&id)
	}
	if ok {
		c, ok = g.read(l, row)
	}
	return c, ok && l.pager.err == nil
}

func (g *Graph) read(l *layer, row int64) (c Commit, ok bool) {
	// In place of a second parent, the flag points to a list of parents. In that list, it marks the last.
	const noParent, flag = 0x70000000, 1 << 31
	data := l.bytes(l.commits+row*commitRowSize, commitRowSize)
	c = Commit{Tree: plumbing.Hash(data), Date: int64(binary.BigEndian.Uint64(data[idSize+8:]) & (1<<34 - 1)), layer: l, row: row}
	first, second := int64(binary.BigEndian.Uint32(data[idSize:])), int64(binary.BigEndian.Uint32(data[idSize+4:]))
	if first == noParent {
		return c, true
	} else if ok = g.addParent(&c, first); second < flag {
		return c, ok && (second == noParent || g.addParent(&c, second))
	}
	for at := l.extraEdges + 4*(second-flag); ok && l.extraEdges > 0 && at < l.size; at += 4 {
		edge := l.uint32(at)
		if ok = g.addParent(&c, edge&^flag); edge >= flag {
			return c, ok
		}
	}
	return c, false
}

func (g *Graph) addParent(c *Commit, position int64) bool {
	for _, l := range g.layers {
		if position < l.first+l.count {
			if c.Parents = append(c.Parents, l.id(position-l.first)); len(c.Parents) == 1 {
				g.next.id, g.next.layer, g.next.row = c.Parents[0], l, position-l.first
			}
			return true
		}
	}
	return false
}
