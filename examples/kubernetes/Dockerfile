# From the root of the checkout, after `make build` on Linux: docker build -f examples/kubernetes/Dockerfile bin
FROM gcr.io/distroless/static-debian12:nonroot
COPY halter /halter
ENTRYPOINT ["/halter"]
