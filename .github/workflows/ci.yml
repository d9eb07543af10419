name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  linux:
    name: All checks on ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.14"
      - uses: actions/setup-node@v4
        with:
          node-version: "22.22"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile default
      - run: .ci/run

  # The engines need clang for WASI, so all that is wasm is built on Linux.
  guests:
    name: Guests and engines
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: sudo apt-get update && sudo apt-get install -y clang llvm wasi-libc libclang-rt-dev-wasm32
      - run: cargo xtask prebuild
      - uses: actions/upload-artifact@v4
        with:
          name: guests
          path: |
            target/plugins/wasm32-*/release/*.wasm
            target/tmp/engines

  packages:
    name: Wheel and binary for ${{ matrix.target }}
    strategy:
      fail-fast: false
      matrix:
        target: [x86_64-unknown-linux-gnu, aarch64-unknown-linux-gnu, aarch64-apple-darwin, x86_64-pc-windows-gnu]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target wasm32-wasip1
      - run: sudo apt-get update && sudo apt-get install -y clang llvm wasi-libc libclang-rt-dev-wasm32
      - run: cargo xtask wheel ${{ matrix.target }}
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.target }}
          path: target/wheels/*.whl
      - uses: actions/upload-artifact@v4
        with:
          name: wexec-${{ matrix.target }}
          path: |
            target/${{ matrix.target }}/release/wexec
            target/${{ matrix.target }}/release/wexec.exe

  others:
    name: Tests on ${{ matrix.runner }}
    needs: [guests, packages]
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: windows-2025, target: x86_64-pc-windows-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - uses: actions/download-artifact@v4
        with:
          name: guests
          path: target
      - uses: actions/download-artifact@v4
        with:
          name: wheel-${{ matrix.target }}
          path: target/wheels
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo xtask test-prebuilt
      - name: Test the wheel
        if: ${{ !cancelled() }}
        env:
          WEXEC_TEST_GUESTS: ${{ github.workspace }}/target/plugins/wasm32-wasip1/release
        run: |
          python -m venv "$RUNNER_TEMP/venv"
          scripts=$(find "$RUNNER_TEMP/venv" -maxdepth 1 -name bin -o -maxdepth 1 -name Scripts)
          "$scripts/python" -m pip install pytest==9.2.0 pydantic==2.14.4 tzdata==2026.6 target/wheels/*.whl
          # The tests check that the wheel needs no compiler on the path.
          cd "$scripts" && PATH=$PWD python -m pytest -rsf "$GITHUB_WORKSPACE/host/python/tests"
