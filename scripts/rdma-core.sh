#!/usr/bin/env bash
# Prints the prefix of a current rdma-core: $RDMA_CORE, or else one that micromamba puts in build/rdma-core.
set -euo pipefail
own=$(realpath -m "${RDMA_CORE:-$(dirname "$0")/../build/rdma-core}")

if [[ ! -e $own/include/infiniband/verbs.h ]]; then
  if [[ -n ${RDMA_CORE:-}${MRC_NO_INSTALL:-} ]] || ! command -v micromamba >/dev/null; then
    echo "There is no rdma-core in $own. Install micromamba, or set RDMA_CORE to its prefix." >&2
    exit 1
  fi
  echo "Installing rdma-core from conda-forge in $own" >&2
  micromamba create --yes --quiet --prefix "$own" --channel conda-forge 'rdma-core>=65' >&2
fi
echo "$own"
