# Installs what the tests need and this machine lacks, and puts it on the PATH. All but Debian's
# packages stay inside the repository. Source it from the repository's root.
# shellcheck shell=sh

tools=$PWD/target/tools
PATH=$tools/bin:$tools/python/bin:$PATH
export PATH
mkdir -p "$tools/bin"

has() {
  command -v "$1" >/dev/null
}

give_up() {
  echo "Could not install $1. Install it, put it on the PATH, and run this again." >&2
  exit 1
}

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# from_debian PACKAGE
from_debian() {
  echo "Installing $1 from Debian"
  {
    update_debian &&
      as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$1" >/dev/null
  } || give_up "$1"
}

update_debian() {
  [ -n "${debian_updated:-}" ] || { has apt-get && as_root apt-get update -qq && debian_updated=yes; }
}

# Installing the package would also start a Prometheus server, on every interface.
unpack_promtool() {
  echo "Unpacking promtool from Debian"
  {
    update_debian && (
      apt-cache show promtool 2>/dev/null | grep -q ^Filename && package=promtool || package=prometheus
      cd "$(mktemp -d)" && apt-get download -qq "$package" &&
        dpkg-deb --extract ./*.deb . && cp usr/bin/promtool "$tools/bin/" && rm -r "$PWD"
    )
  } || give_up "promtool, which comes with Prometheus"
}

# unpack_server PACKAGE
# Installing the package would also start its service, so only the libraries that it needs are
# installed.
unpack_server() {
  echo "Unpacking $1 from Debian"
  {
    update_debian && (
      cd "$(mktemp -d)" && apt-get download -qq "$1" && dpkg-deb --extract ./*.deb . &&
        libraries=$(dpkg-deb --field ./*.deb Depends | tr , '\n' | grep '^ *lib' | paste -sd ,) &&
        as_root env DEBIAN_FRONTEND=noninteractive apt-get satisfy -y -qq --no-install-recommends "$libraries" >/dev/null &&
        cp "usr/sbin/$1" "$tools/bin/" && rm -r "$PWD"
    )
  } || give_up "$1"
}

# from_conda_forge PACKAGE=VERSION PROGRAM...
from_conda_forge() {
  echo "Installing $1 from conda-forge"
  conda=$(command -v micromamba || command -v mamba || command -v conda) ||
    give_up "$1, for want of micromamba, mamba or conda"
  prefix=$tools/${1%=*}
  rm -rf "$prefix"
  "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$1" >/dev/null ||
    give_up "$1"
  shift
  # Only these programs, so that the rest of the environment hides none of the machine's own.
  for program; do ln -sf "$prefix/bin/$program" "$tools/bin/"; done
}

# from_pypi REQUIREMENTS_FILE
from_pypi() {
  python3 -m pip install --quiet --disable-pip-version-check --require-virtualenv -r "$1"
}

# from_npm FOLDER
from_npm() {
  npm --prefix "$1" ls >/dev/null 2>&1 || npm --prefix "$1" ci --no-audit --no-fund --loglevel=error
}

# build_release VERSION COMMIT
# It gets a target directory of its own, since Cargo would take its crates for those of this tree.
build_release() {
  git cat-file -e "$2^{commit}" 2>/dev/null || {
    echo "The tests run mcpcast $1, which is built from commit $2, and this copy lacks that commit." >&2
    echo "Use a full clone, or run 'git fetch --unshallow' in a shallow one." >&2
    exit 1
  }
  echo "Building mcpcast $1 from the repository's history"
  (
    sources=$(mktemp -d) && trap 'rm -r "$sources"' EXIT &&
      git archive "$2" | tar -x -C "$sources" && cd "$sources" &&
      cargo build --quiet --locked --package mcpcast-cli --target-dir target &&
      mv target/debug/mcpcast "$tools/bin/mcpcast-$1"
  ) || give_up "mcpcast-$1"
}

has cargo || give_up "Rust (https://rustup.rs)"
has redis-server || from_debian redis-server
has openssl || from_debian openssl
has ps || from_debian procps
python3 -c 'import ensurepip' 2>/dev/null || from_debian python3-venv
has promtool || unpack_promtool
# These are run rather than looked for, since a kept copy may have outlived its libraries.
haproxy -v >/dev/null 2>&1 || unpack_server haproxy
nginx -v >/dev/null 2>&1 || unpack_server nginx
mcpcast-0.1.0 --version >/dev/null 2>&1 || build_release 0.1.0 ab205bc475436a2cc964d18a7156354fabe6f015
has valkey-server || from_conda_forge valkey-server valkey-server
node -e 'process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)' 2>/dev/null ||
  from_conda_forge nodejs=22 node npm npx
python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || give_up "Python 3.11 or later"
[ -x "$tools/python/bin/pip" ] || python3 -m venv "$tools/python"
hash -r

from_pypi tests/interop/requirements.txt
from_npm tests/interop
