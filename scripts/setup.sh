#!/usr/bin/env bash
# Installs the Debian packages that are missing for one job.
# usage: scripts/setup.sh build|lint|package|venv|wheel
set -euo pipefail

case "${1:-}" in
  build)
    packages=(clang-22 lld-22 llvm-22-dev llvm-22-tools libmlir-22-dev mlir-22-tools cmake ninja-build ccache catch2
      libspdlog-dev libyaml-cpp-dev libcli11-dev libz3-dev libminizip-dev libclang-rt-22-dev python3-numpy)
    ;;
  lint) packages=(clang-format-22 clang-tidy-22 git shellcheck) ;;
  package) packages=(dpkg-dev file g++ git pkgconf) ;;
  venv) packages=(python3-venv ca-certificates) ;;
  wheel) packages=(python3-dev git) ;;
  *)
    echo "usage: $0 build|lint|package|venv|wheel" >&2
    exit 2
    ;;
esac

missing=()
for package in "${packages[@]}"; do
  [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
    missing+=("$package")
done
((${#missing[@]} > 0)) || exit 0

if ! grep -qsx 'ID=debian' /etc/os-release; then
  echo "Packages are installed automatically only on Debian. Install this system's equivalents of" >&2
  echo "  ${missing[*]}" >&2
  echo "and run make with SETUP=true, which skips this step." >&2
  exit 1
fi

echo "Installing: ${missing[*]}" >&2
as_root=(env DEBIAN_FRONTEND=noninteractive)
((EUID == 0)) || as_root=(sudo "${as_root[@]}")
"${as_root[@]}" apt-get update >&2
"${as_root[@]}" apt-get install --yes --no-install-recommends "${missing[@]}" >&2
