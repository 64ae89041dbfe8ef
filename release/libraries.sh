# Fetches and builds the libraries, for scripts/release.

# apt_with_sources SUITE PROGRAM ARGUMENT...
# Runs an apt program on the source packages of a Debian suite. The mirror is the machine's own, and the machine's
# apt state is left alone.
apt_with_sources() {
  local state=$work/libraries/apt/$1 label=Debian
  [[ $1 != *-security ]] || label=Debian-Security
  mkdir -p "$state/lists/partial"
  apt-get indextargets --format "deb-src \$(REPO_URI) $1 main" "Label: $label" | sort -u >"$state/sources.list"
  "$2" -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=- -o Dir::State::Lists="$state/lists" \
    -o Dir::Cache="$state" "${@:3}"
}

# source_versions RELEASE PACKAGE
# Prints "VERSION SUITE" for each copy, the newest first. One version can be in both suites, and a mirror may lack either.
source_versions() {
  local suite
  for suite in "$1" "$1-security"; do
    apt_with_sources "$suite" apt-cache showsrc --only-source "$2" 2>/dev/null | sed -n "s/^Version: \(.*\)/\1 $suite/p"
  done | sort -s -k1,1rV
}

# fetch_source RELEASE PACKAGE
# Takes the newest version that the mirror has, and applies Debian's patches.
fetch_source() {
  local download=$work/libraries/downloads/$2 version suite
  while read -r -u 4 version suite; do
    rm -rf "$download" && mkdir -p "$download"
    if (cd "$download" && apt_with_sources "$suite" apt-get source --download-only --only-source "$2=$version" &>/dev/null); then
      quietly dpkg-source --no-check --no-copy -x "$download"/*.dsc "$download/unpacked" # apt has checked the hashes
      mv "$download/unpacked" "$sources/$2"
      return
    fi
    echo "warning: the mirror did not deliver $2 $version from $suite" >&2
  done 4< <(source_versions "$1" "$2")
  echo "error: cannot fetch the source of $2 from Debian $1" >&2
  return 1
}

fetch_sources() {
  local release packages package updated=
  mkdir -p "$sources"
  while read -r -u 3 release packages; do
    for package in $packages; do
      [ ! -d "$sources/$package" ] || continue
      if [ "$updated" != "$release" ]; then
        quietly apt_with_sources "$release" apt-get update
        quietly apt_with_sources "$release-security" apt-get update
      fi
      updated=$release
      fetch_source "$release" "$package"
    done
  done 3< <(grep -v '^#' "$root/release/libraries/sources.txt")
}

# Builds into $libraries, unless what is there came from the same recipes, toolchain and sources.
build_libraries() {
  local folder=$work/$platform-libraries recipe
  fetch_sources
  recipe=$({
    cat "$root"/release/libraries/* "$root/release/toolchains/${platform%%-*}"*.cmake | grep -v '^ *#'
    head -qn1 "$sources"/*/debian/changelog
  } | sha256sum)
  [ "$recipe" != "$(cat "$libraries/recipe" 2>/dev/null)" ] || return 0
  echo "Building the libraries for $platform" >&2
  quietly cmake -S "$root/release/libraries" -B "$folder" -G Ninja --toolchain "$toolchain" \
    -DCMAKE_INSTALL_PREFIX="$(realpath -m "$libraries")" -DSOURCES="$(realpath "$sources")"
  quietly cmake --build "$folder"
  echo "$recipe" >"$libraries/recipe"
}
