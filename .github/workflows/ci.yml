name: CI

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # .ci/run installs Debian's packages, and the tests start their own container engines, which
    # need privileges and a folder that is not on an overlay.
    container:
      image: golang:1.26-bookworm
      options: --privileged
      volumes: ["/tmp"]
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - name: Install micromamba
        run: |
          apt-get update -qq && apt-get install -y -qq bzip2
          curl -fsSL https://micro.mamba.pm/api/micromamba/linux-64/latest | tar -xj -C /usr/local bin/micromamba
      - name: make build, lint and test
        run: |
          git config --global --add safe.directory "$PWD"
          .ci/run

  # Neither runner has an engine for Linux containers, so these jobs start no sandbox.
  macos:
    runs-on: macos-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/setup-go@v5
        with: {go-version: "1.26.x", check-latest: true}
      - run: make demo
      - run: go test -count=1 -v -run TestTheNativeBuild ./e2e/platforms

  windows:
    runs-on: windows-latest
    timeout-minutes: 30
    env:
      CGO_ENABLED: "0"
      HALTER_TEST_BINARY: ${{ github.workspace }}\bin\halter.exe
    defaults:
      run: {shell: bash}
    steps:
      - run: git config --global core.autocrlf false # The binary embeds source files, byte for byte.
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/setup-go@v5
        with: {go-version: "1.26.x", check-latest: true}
      - run: go run ./internal/build/stage
      - run: go build -trimpath -o bin/halter.exe ./cmd/halter
      - run: go test -count=1 -v -run TestTheNativeBuild ./e2e/platforms

  dist:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/setup-go@v5
        with: {go-version: "1.26.x", check-latest: true, cache: false}
      - run: make dist VERSION="$GITHUB_REF_NAME"
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --notes "Built with $(go env GOVERSION)."
