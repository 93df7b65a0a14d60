package registry

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/registry/internal/filetree"
	"github.com/halter/halter/registry/internal/oci"
	"github.com/halter/halter/registry/internal/transfer"
	"github.com/halter/halter/registry/internal/wasmartifact"
)

// A Client talks to registries, with Docker's credentials. It uses plain HTTP for a registry on loopback, and only
// HTTPS for any other. A transfer fails once no data has moved for 30 seconds, or for five minutes while a
// registry confirms an upload. The zero value is ready for use, and is safe for concurrent use.
type Client struct {
	// Mirrors maps a registry or a repository prefix to its replacement. The longest prefix wins. Reads go to the
	// mirror and never fall back to the original. Writes ignore mirrors.
	Mirrors map[string]string
	// RootCAs are the authorities to trust. The default is this machine's.
	RootCAs *x509.CertPool
	// Offline forbids every connection, to mirrors and loopback too.
	Offline bool
	// Progress, if set, is told how many bytes of an operation are done. An unknown total is -1. It may be called from
	// another goroutine, and done decreases when an upload is retried.
	Progress func(done, total int64)
	// Dial, if set, makes every connection, and proxy variables are ignored.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// KeepTags makes a push fail if its tag already names other content.
	KeepTags bool
	// Moved, if set, is called after a tag was moved from the content with the digest old. The Digest of to is the new one.
	Moved func(to Reference, old string)

	stall time.Duration // if set, replaces the 30 seconds after which a silent transfer fails
}

func (c *Client) options() transfer.Options {
	return transfer.Options{RootCAs: c.RootCAs, Dial: c.Dial, Stall: c.stall, Offline: c.Offline}
}

func (c *Client) connect(ctx context.Context, r Reference, access transfer.Access) (repo *transfer.Repo, err error) {
	if access == transfer.Pull {
		if r, err = r.mirrored(c.Mirrors); err != nil {
			return nil, err
		}
	}
	return transfer.Connect(ctx, r.Registry, r.Path, access, c.options())
}

// addOperation prefixes *err, unless it is nil, with the operation that failed and its subject.
func addOperation(err *error, operation, subject string) {
	if *err == nil {
		return
	}
	*err = fmt.Errorf("%s %s: %w", operation, subject, *err)
	if errors.Is(*err, oci.ErrMismatch) {
		*err = hint.Default(*err, "it was damaged or changed on the way; try again, and tell its source if this repeats")
	}
}

// Push uploads a, signs it with each of signers, and only then moves the tag, so that nobody pulls
// it unsigned. It returns REPOSITORY@DIGEST.
func (c *Client) Push(ctx context.Context, ref string, a *Artifact, signers ...*Key) (pinned string, err error) {
	r, err := ParseReference(ref)
	if err != nil {
		return "", err
	}
	defer addOperation(&err, "pushing", r.String())
	if a.graph == nil {
		return "", errHandMade
	}
	digest := a.graph.Root().Digest
	if r.Digest != "" && r.Digest != digest {
		return "", hint.With(fmt.Errorf("the package has another digest, %s", digest), "push it to a tag")
	}
	u := upload{to: r, graph: a.graph, open: a.open, signers: signers}
	if err := c.upload(ctx, u, &oci.Meter{Report: c.Progress, Total: a.graph.Size()}); err != nil {
		return "", err
	}
	return r.Repository() + "@" + digest, nil
}

// An upload is a package or an image, with its destination.
type upload struct {
	to           Reference
	graph        *oci.Graph
	open         oci.Opener
	signatures   []Signature // existing signatures to attach
	attestations []Attestation
	signers      []*Key // keys to make new signatures with
}

// upload moves the tag last, so that nobody pulls a package without its signatures.
func (c *Client) upload(ctx context.Context, u upload, meter *oci.Meter) error {
	repo, err := c.connect(ctx, u.to, transfer.Push)
	if err != nil {
		return err
	}
	defer repo.Close()
	if err := repo.PutGraph(ctx, u.graph, u.open, meter); err != nil {
		return err
	}
	root := u.graph.Root()
	// Refuse before signing, so that a refused push leaves no signed package behind.
	if _, err := c.replaces(ctx, repo, u.to.Tag, root); err != nil {
		return err
	}
	for _, a := range u.attestations {
		if err := a.upload(ctx, repo); err != nil {
			return err
		}
	}
	for _, s := range u.signatures {
		if err := attach(ctx, repo, root.Descriptor(), s); err != nil {
			return err
		}
	}
	for _, key := range u.signers {
		if err := sign(ctx, repo, u.to, root, key, SigstoreFormat); err != nil {
			return err
		}
	}
	if u.to.Tag == "" {
		return nil
	}
	return c.moveTag(ctx, repo, u.to, root)
}

// Pull fetches a package of up to 256 MiB, beside a tree of up to 1 GiB: halter's own, any artifact with a Wasm layer, or an image
// that holds /plugin.wasm. It resolves a tag once and checks all content against its digest. It
// checks no signature: pass the result's Digest to [Client.Signatures] and [Verify].
func (c *Client) Pull(ctx context.Context, ref string) (a *Artifact, err error) {
	r, err := ParseReference(ref)
	if err != nil {
		return nil, err
	}
	defer addOperation(&err, "pulling", r.String())
	repo, err := c.connect(ctx, r, transfer.Pull)
	if err != nil {
		return nil, err
	}
	defer repo.Close()
	g, err := repo.Manifests(ctx).Walk(r.id())
	if err != nil {
		return nil, err
	}
	meter := oci.Meter{Report: c.Progress, Total: g.Size()}
	read, downloaded := meter.Count(repo.Blobs(ctx)).Read, map[string][]byte{}
	if a, err = readArtifact(g, read, oci.Memory(downloaded)); err == nil && a.tree != nil {
		downloaded[a.tree.Digest], err = read(*a.tree, filetree.MaxPacked)
	}
	if err != nil {
		return nil, err
	}
	return a, nil
}

// Download fetches a file of up to 256 MiB, over HTTPS or from loopback.
func (c *Client) Download(ctx context.Context, address string) (data []byte, err error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return nil, hint.With(errors.New("the address to download is not a URL"), "write it as https://HOST/PATH")
	}
	// Errors leave out the URL's user and query, which may be credentials.
	defer addOperation(&err, "downloading", u.Scheme+"://"+u.Host+u.EscapedPath())
	return transfer.Download(ctx, u, wasmartifact.MaxPackage, c.Progress, c.options())
}
