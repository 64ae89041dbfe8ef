# The wheels and the program's archive for Linux, and the sdist, for scripts/release.

install_tools() {
  local cpu=${platform#linux-}
  cpu=${cpu#x86_} # as conda names it
  install_packages "$root/scripts/packages/release-linux.txt"
  conda_tools "$platform" --no-deps "sysroot_linux-$cpu=2.28" "kernel-headers_linux-$cpu=4.18" \
    "libstdcxx-devel_linux-$cpu=13.4" "libgcc-devel_linux-$cpu=13.4"
  install_pythons
}

package() {
  local cpu=${platform#linux-} name=opfit-$version-$platform python
  for python in "${pythons[@]}"; do # the headers of this machine's Python serve any 64-bit Linux
    build_wheel "$python" "manylinux_2_28_$cpu" ".cpython-${python/./}-$cpu-linux-gnu.so"
  done
  build_sdist

  rm -rf "${build:?}/$name" && mkdir "$build/$name"
  llvm-strip-22 "$build/opfit" -o "$build/$name/opfit"
  cp -r "$root/LICENSE" "$libraries/licenses" "$build/$name"
  tar -czf "$dist/$name.tar.gz" -C "$build" --owner=0 --group=0 --sort=name "$name"
}
