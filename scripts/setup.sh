# Sourced by the other scripts: installs what is missing, then builds poolfold into a virtual
# environment. That is .venv, or the one that POOLFOLD_VENV names.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

venv=${POOLFOLD_VENV:-$PWD/.venv}
build=$PWD/build/python

# Capped, as a container may see many more processors than it has memory for.
jobs=$(nproc 2>/dev/null || echo 2)
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$((jobs < 8 ? jobs : 8))}

say() { printf '==> %s\n' "$*" >&2; }

# Takes pairs of a Debian package and a command that succeeds if it is not needed.
need() {
  local missing=() root=()
  while (($#)); do
    eval "$2" >/dev/null 2>&1 || missing+=("$1")
    shift 2
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || root=(sudo)
  if ! command -v apt-get >/dev/null || ! command -v "${root[0]:-true}" >/dev/null; then
    say "Please install these, by their Debian names: ${missing[*]}"
    exit 1
  fi
  say "Installing with apt: ${missing[*]}"
  "${root[@]}" apt-get -qq update
  "${root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq install -y --no-install-recommends "${missing[@]}" >/dev/null
}

has_header() { echo "#include <$1>" | "${CXX:-c++}" -E -x c++ -; }

has_python_headers() {
  python3 -c 'import os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")'
}

make_environment() {
  need g++ 'command -v "${CXX:-c++}"' cmake 'command -v cmake' ninja-build 'command -v ninja' \
    python3-venv 'python3 -c "import ensurepip"' python3-dev has_python_headers
  if ! "$venv/bin/python" -m pip --version >/dev/null 2>&1; then
    say "Making a virtual environment in $venv"
    python3 -m venv "$venv"
  fi
  export PATH=$venv/bin:$PATH
  export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
}

# Takes what to install, such as ".[test]", and further options for pip. The build folder is kept,
# so only the first build is slow.
install_poolfold() {
  say "Building poolfold and installing $1; the first build takes a few minutes"
  export CMAKE_BUILD_PARALLEL_LEVEL=$jobs
  python -m pip install --quiet "scikit-build-core>=0.11" "nanobind>=2.12,<4"
  python -m pip install --quiet --no-build-isolation --config-settings="build-dir=$build" "$@"
}
