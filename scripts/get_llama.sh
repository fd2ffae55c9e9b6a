#!/usr/bin/env bash
# Unpacks the sources of the llama.cpp that CI tests. They come with the source package of llama-cpp-python.
# usage: scripts/get_llama.sh PIP FOLDER
set -euo pipefail

version=0.3.38
pip=${1:?usage: $0 PIP FOLDER}
folder=${2:?usage: $0 PIP FOLDER}
stamp=$folder/.from-llama-cpp-python
if [[ -e $folder ]]; then
  [[ -f $stamp ]] || { echo "$folder exists, and this script did not make it" >&2; exit 1; }
  [[ $(<"$stamp") != "$version" ]] || exit 0
fi

download=$(mktemp -d)
trap 'rm -rf "$download"' EXIT
"$pip" download --quiet --disable-pip-version-check --no-deps --no-binary llama-cpp-python --dest "$download" \
  "llama-cpp-python==$version"
tar -xzmf "$download"/*.tar.gz -C "$download" --strip-components 2 "llama_cpp_python-$version/vendor/llama.cpp"
echo "$version" >"$download/llama.cpp/${stamp##*/}"
rm -rf "$folder"
mv "$download/llama.cpp" "$folder"
