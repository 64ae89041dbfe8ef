# Shared by ./opfit, ./test and the other scripts, which set $root. Progress goes to standard error.

export ORT_DISABLE_TELEMETRY=1 # or ONNX Runtime reports usage

# Runs a command, and shows its output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || {
    echo "$output" >&2
    return 1
  }
}

# Takes files that list Debian packages.
install_packages() {
  command -v apt-get >/dev/null || return 0 # elsewhere, CMake names what is missing
  local wanted missing as_root=()
  wanted=$(grep -hv '^#' "$@" | sort -u)
  missing=$(comm -23 <(echo "$wanted") <(dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p' | sort -u))
  [ -n "$missing" ] || return 0
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  echo "Installing" $missing >&2
  quietly "${as_root[@]}" apt-get update
  quietly "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $missing
}

# Takes requirements files. A copy of each, kept in the environment, says that it is installed.
install_python_packages() {
  local venv=${OPFIT_VENV:-$root/.venv} list
  [ -x "$venv/bin/pip" ] || quietly python3 -m venv "$venv" || return 1
  for list in "$@"; do
    cmp -s "$list" "$venv/$(basename "$list")" && continue
    echo "Installing" $(grep -v '^#' "$list") "into $venv" >&2
    quietly "$venv/bin/pip" install -r "$list" || return 1
    cp "$list" "$venv/"
  done
}

# build TARGET [CMAKE_OPTION...]
build() {
  local target=$1
  shift
  if [ ! -f "$root/build/build.ninja" ]; then
    echo "Building opfit; this takes a few minutes, once" >&2
    set -- -G Ninja -DOPFIT_TESTS=OFF "$@"
  fi
  [ $# = 0 ] || quietly cmake -S "$root" -B "$root/build" "$@"
  quietly ninja -C "$root/build" -j "$(nproc)" "$target"
}
