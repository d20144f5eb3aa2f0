#!/usr/bin/env bash
# Installs the package with pip in a temporary folder, with the library as built, and tests that copy.
set -euo pipefail
cd "$(dirname "$0")/../../.."

python=$(scripts/torch-python.sh)
installed=$(mktemp -d)
trap 'rm -rf "$installed"' EXIT

PIP_ROOT_USER_ACTION=ignore "$python" -m pip install --quiet --no-index --no-cache-dir --target "$installed" \
  --config-settings library=build/release/lib/libmrc.so .
env -u MRC_LIBRARY PYTHONPATH="$installed" MRC_STATE_DIR="$installed/state" \
  "$python" -m unittest discover --start-directory tests/api/pytorch "$@"
