# Builds wheels, for scripts/release.

pythons=(3.10 3.11 3.12) # the last wheel uses the stable ABI, and so serves all later versions too

install_pythons() {
  local python
  for python in "${pythons[@]}"; do
    conda_tools "python-$python" "python=$python" pip
    OPFIT_VENV=$work/tools/python-$python install_python_packages "$root/scripts/packages/python-release.txt"
  done
}

# build_wheel PYTHON_VERSION PLATFORM_TAG EXTENSION_SUFFIX [BUILD_ARGUMENT...]
# A platform's wheels share $build, so only the binding is compiled again.
build_wheel() {
  local tools tag=cp${1/./} abi=cp${1/./} settings=(-C build-dir="$build" -C cmake.define.CMAKE_TOOLCHAIN_FILE="$toolchain"
    -C cmake.define.OPFIT_LIBRARIES="$libraries" "${@:4}")
  tools=$(realpath "$work/tools/python-$1")
  if [ "$1" = "${pythons[-1]}" ]; then
    abi=abi3
    settings+=(-C "wheel.py-api=$tag")
  fi
  settings+=(-C "wheel.tags=$tag-$abi-$2") # left to itself, it would give a manylinux wheel no ABI
  echo "Building the wheel for Python $1 on $platform" >&2
  quietly env PATH="$tools/bin:$PATH" CMAKE_GENERATOR=Ninja _PYTHON_HOST_PLATFORM="$2" SETUPTOOLS_EXT_SUFFIX="$3" \
    python -m build --wheel --no-isolation --outdir "$dist" "${settings[@]}" "$root"
}

build_sdist() {
  quietly "$work/tools/python-${pythons[-1]}/bin/python" -m build --sdist --no-isolation --outdir "$dist" "$root"
}
