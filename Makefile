# `make install` puts halter where `go install` would, unless PREFIX or BINDIR names another folder.
BINDIR ?= $(if $(PREFIX),$(PREFIX)/bin,$(or $(shell go env GOBIN),$(firstword $(subst :, ,$(shell go env GOPATH)))/bin))
BENCH ?= .
# For `make dist`. An empty VERSION is the source's own, and empty PLATFORMS are all five.
VERSION =
PLATFORMS =
DIST = dist

# Builds, tests and linters agree on these, so that they share Go's cache. The linker would discard the debug information.
export CGO_ENABLED := 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath -gcflags=all=-dwarf=false
# go.work selects the SDK of this checkout, so no setting may turn it off.
unexport GOWORK

.PHONY: build install demo test lint bench dist tidy clean

# Go's own cache decides what is out of date. From an empty cache, staging and the packages that do not embed its result
# are compiled side by side, so that each uses the cores that the other leaves idle. The first line compiles what both need.
build:
	GOOS= GOARCH= go build ./internal/build/builtin
	go build ./mcp ./cmd/halter/internal/export & GOOS= GOARCH= go run ./internal/build/stage; staged=$$?; wait $$! && exit $$staged
	go build -ldflags='-s -w' -o bin/halter ./cmd/halter

install: build
	mkdir -p "$(DESTDIR)$(BINDIR)"
	install -m 755 bin/halter "$(DESTDIR)$(BINDIR)/halter"

demo: build
	@scripts/demo

test: build
	@scripts/test

lint:
	@scripts/lint

bench: build
	@scripts/bench '$(BENCH)'

dist: build
	GOOS= GOARCH= go run ./internal/build/release -version '$(VERSION)' -platforms '$(PLATFORMS)' -out '$(DIST)'

tidy:
	@scripts/gomod mod tidy

clean:
	rm -rf bin dist .cache internal/home/assets/staged/assets.zip
