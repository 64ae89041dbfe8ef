# The web page, for scripts/release.

install_tools() {
  # conda-forge pairs this emscripten with a Binaryen that is too old to lower 64-bit pointers.
  [ "$("$work/tools/web/bin/wasm-opt" --version 2>/dev/null)" != "wasm-opt version 121" ] || return 0
  echo "Installing emscripten" >&2
  quietly micromamba create -y -p "$work/tools/web" -c conda-forge emscripten=4.0.9
  quietly micromamba install -y -p "$work/tools/web" -c conda-forge --no-deps binaryen=121
}

package() {
  local page=$dist/web
  build_opfit "" opfit_web
  rm -rf "$page" "$dist/opfit-$version-web.zip"
  cp -r "$root/web/page" "$page"
  cp "$build/web/opfit.js" "$root/examples/quickstart/shapes.onnx" "$page"
  gzip -9n <"$build/web/opfit.wasm" >"$page/opfit.wasm.gz"
  {
    cat "$root/LICENSE"
    (cd "$libraries" && find licenses -type f -print0 | sort -z | xargs -0 tail -n +1)
    (cd "$work/tools/web/lib" && tail -n +1 emscripten-*/{LICENSE,system/lib/libc/musl/COPYRIGHT})
  } >"$page/licenses.txt"
  (cd "$dist" && cmake -E tar cf "opfit-$version-web.zip" --format=zip web)
}
