# Shared by scripts/fuzz and scripts/sanitize, which set $root.
source "$root/scripts/setup.sh"

export UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 TSAN_OPTIONS=halt_on_error=1

# configure NAME [CMAKE_OPTION...] prepares build/NAME.
configure() { quietly cmake -S "$root" -B "$root/build/$1" -G Ninja "${@:2}"; }

# compile NAME TARGET...
compile() {
  echo "Building in build/$1" >&2
  quietly ninja -C "$root/build/$1" -j "$(nproc)" "${@:2}"
}

# One build serves the fuzzers and the unit tests.
configure_asan() {
  configure asan -DCMAKE_CXX_COMPILER=clang++-22 \
    -DCMAKE_CXX_FLAGS="-fsanitize=address,undefined,fuzzer-no-link -gline-tables-only -D_GLIBCXX_ASSERTIONS"
}
