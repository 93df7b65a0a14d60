// Package registry moves packages and vets them. It does not look inside their metadata, and it runs
// no guest.
//
// [Pack] makes an [Artifact], and a [Client] pushes it to any OCI registry or pulls it from one.
// [Handler] is such a registry. Everything is named by digest, as "sha256:HEX".
//
// To install, pull once, and use the digest that came back from then on: fetch its
// [Client.Signatures], [Verify] them against the signers that you trust, and put the artifact in a
// [Store], which checks it again on every read. Signatures and key files are cosign's.
//
// For a machine without a network, [Client.CreateBundle] writes packages and container images into
// one signed file, and [OpenBundle] checks every byte of it.
package registry
