# The wheels, the program's archive and the source archives, for scripts/release.

pythons=(3.10 3.11 3.12) # the last wheel uses the stable ABI, and so serves all later versions too

# conda_tools FOLDER ARGUMENT...
conda_tools() {
  [ -f "$work/tools/$1/installed" ] && [ "$(cat "$work/tools/$1/installed")" = "${*:2}" ] && return
  echo "Installing ${*:2}" >&2
  rm -rf "$work/tools/$1"
  quietly micromamba create -y -p "$work/tools/$1" -c conda-forge "${@:2}"
  echo "${*:2}" >"$work/tools/$1/installed"
}

install_tools() {
  local cpu=${platform#linux-} python
  install_packages "$root/scripts/packages/release-linux.txt"
  cpu=${cpu#x86_}
  conda_tools "$platform" --no-deps "sysroot_linux-$cpu=2.28" "kernel-headers_linux-$cpu=4.18" \
    "libstdcxx-devel_linux-$cpu=13.4" "libgcc-devel_linux-$cpu=13.4"
  for python in "${pythons[@]}"; do
    conda_tools "python-$python" "python=$python" pip
    OPFIT_VENV=$work/tools/python-$python install_python_packages "$root/scripts/packages/python-release.txt"
  done
}

# build_wheel PYTHON_VERSION
# All wheels share one build folder, so only the binding is compiled again. It is compiled against the headers of this
# machine's Python, which serve any 64-bit Linux.
build_wheel() {
  local cpu=${platform#linux-} tools settings=()
  tools=$(realpath "$work/tools/python-$1")
  [ "$1" != "${pythons[-1]}" ] || settings=(-C "wheel.py-api=cp${1/./}")
  echo "Building the wheel for Python $1 on $platform" >&2
  quietly env PATH="$tools/bin:$PATH" CMAKE_GENERATOR=Ninja _PYTHON_HOST_PLATFORM="manylinux_2_28_$cpu" \
    SETUPTOOLS_EXT_SUFFIX=".cpython-${1/./}-$cpu-linux-gnu.so" \
    python -m build --wheel --no-isolation --outdir "$dist" "$root" "${settings[@]}" -C build-dir="$build" \
    -C cmake.define.CMAKE_TOOLCHAIN_FILE="$toolchain" -C cmake.define.OPFIT_LIBRARIES="$libraries"
}

package() {
  local name=opfit-$version-$platform python
  rm -f "$dist"/opfit-*"${platform#linux-}"*
  for python in "${pythons[@]}"; do build_wheel "$python"; done

  rm -rf "${build:?}/$name" && mkdir "$build/$name"
  llvm-strip-22 "$build/opfit" -o "$build/$name/opfit"
  cp -r "$root/LICENSE" "$libraries/licenses" "$build/$name"
  tar -czf "$dist/$name.tar.gz" -C "$build" --owner=0 --group=0 --sort=name "$name"
  quietly "$work/tools/python-${pythons[-1]}/bin/python" -m build --sdist --no-isolation --outdir "$dist" "$root"
}
