package gitobjects

const (
	maxCachedBytes = 64 << 20
	maxCacheSlots  = 1 << 14
)

// A cache keeps unpacked objects, since the next object is usually a delta of a recent one. Each key has one slot, which
// in Wasm is several times faster than a map.
type cache struct {
	slots []cached
	puts  int
	size  int
	hand  int // the slot that is emptied next, if the cache is too large
}

type cached struct {
	key int64 // never 0
	Object
}

func (c *cache) slot(key int64) *cached {
	const goldenRatio = 0x9e3779b97f4a7c15
	return &c.slots[uint64(key)*goldenRatio>>40&uint64(len(c.slots)-1)]
}

// get returns nil if the cache lacks the key.
func (c *cache) get(key int64) *Object {
	if len(c.slots) == 0 || c.slot(key).key != key {
		return nil
	}
	return &c.slot(key).Object
}

func (c *cache) put(key int64, o Object) {
	// The cache starts small, since most calls read few objects.
	if c.puts++; c.puts > len(c.slots)/2 && len(c.slots) < maxCacheSlots {
		old := c.slots
		c.slots = make([]cached, max(256, 4*len(old)))
		for _, kept := range old {
			if kept.key != 0 {
				*c.slot(kept.key) = kept // keys in different slots stay in different slots
			}
		}
	}
	for ; c.size > maxCachedBytes; c.hand = (c.hand + 1) % len(c.slots) {
		c.size -= len(c.slots[c.hand].Data)
		c.slots[c.hand] = cached{}
	}
	slot := c.slot(key)
	c.size += len(o.Data) - len(slot.Data)
	slot.key, slot.Type, slot.Size, slot.Data = key, o.Type, o.Size, o.Data
}
