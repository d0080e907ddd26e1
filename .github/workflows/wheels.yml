# Builds the source archive, and from it a wheel for each platform and Python, with and without llama.cpp.
# It publishes nothing.
# What to build and how to test it is in pyproject.toml, under [tool.cibuildwheel].
name: Wheels

on:
  workflow_dispatch:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: pipx run build --sdist
      - run: pipx run twine check --strict dist/*
      - uses: actions/upload-artifact@v5
        with:
          name: sdist
          path: dist/*.tar.gz

  wheels:
    needs: sdist
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: sdist
          path: dist
      - run: pipx run cibuildwheel==4.4.0 dist/*.tar.gz
        shell: bash
      - uses: actions/upload-artifact@v5
        with:
          name: wheels-${{ matrix.runner }}
          path: wheelhouse/*.whl

  # cibuildwheel has tried each of these already, on its own platform.
  lite:
    needs: wheels
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          pattern: wheels-*
          merge-multiple: true
          path: wheelhouse
      - run: python3 scripts/lite_wheel.py wheelhouse/*.whl --outdir lite
      - run: pipx run twine check --strict lite/*
      - uses: actions/upload-artifact@v5
        with:
          name: lite-wheels
          path: lite/*.whl
