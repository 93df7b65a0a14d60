package registry

import "time"

// Impatient returns a client that takes so short a silence for a stall.
func Impatient(stall time.Duration) Client { return Client{stall: stall} }

// ImageID returns the digest of the image's config, by which an engine knows it.
func ImageID(i BundledImage) string { return i.image.Manifest.Config.Digest }
