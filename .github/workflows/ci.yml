name: CI
on: [push, pull_request]
permissions:
  contents: read
jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    container:
      image: debian:12
      # perf_event_open, BPF and mount namespaces are refused in a plain container.
      options: --privileged
    steps:
      - run: apt-get update && apt-get install -y git # for a real checkout
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "*"
      - run: bash .ci/run
