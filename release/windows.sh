# opfit.exe and the wheels for Windows, for scripts/release.

install_tools() {
  local python
  install_packages "$root/scripts/packages/release-windows.txt"
  conda_tools windows m2w64-sysroot_win-64=12 libstdcxx-devel_win-64=15.2 libgcc-devel_win-64=15.2
  install_pythons
  for python in "${pythons[@]}"; do # for their headers and import libraries
    conda_tools "windows-python-$python" --platform win-64 --no-deps "python=$python"
  done
}

package() {
  local name=opfit-$version-windows-x86_64 python folder
  install -D -m 644 /usr/share/doc/mingw-w64-common/copyright "$libraries/licenses/mingw-w64/copyright"
  for python in "${pythons[@]}"; do
    folder=$(realpath "$work/tools/windows-python-$python")
    build_wheel "$python" win_amd64 ".cp${python/./}-win_amd64.pyd" \
      -C cmake.define.Python_INCLUDE_DIR="$folder/include" \
      -C cmake.define.Python_LIBRARY="$folder/libs/python${python/./}.lib" \
      -C cmake.define.Python_SABI_LIBRARY="$folder/libs/python3.lib"
  done

  rm -rf "${build:?}/$name" "$dist/$name.zip" && mkdir "$build/$name"
  llvm-strip-22 "$build/opfit.exe" -o "$build/$name/opfit.exe"
  cp -r "$root/LICENSE" "$libraries/licenses" "$build/$name"
  (cd "$build" && cmake -E tar cf "$dist/$name.zip" --format=zip "$name")
}
