package shells

// The limits of a server's sandbox where its profile sets none. They leave room for a browser with several pages.
const (
	serverMemory    = 4 << 30
	serverProcesses = 4096
)
