# shellcheck shell=bash
# What the scripts and .ci/run have in common. Source it from the top of the checkout.

build_packages=(g++ gcc cmake ninja-build pkg-config libfmt-dev nlohmann-json3-dev libcli11-dev libhwy-dev
  libyaml-cpp-dev libpugixml-dev libopenmpi-dev openmpi-bin libibnetdisc-dev libibmad-dev libibumad-dev
  libibverbs-dev ibverbs-providers libhwloc-dev gnuplot-nox fonts-dejavu-core iproute2 util-linux procps)
# shellcheck disable=SC2034  # The scripts that source this file use it.
test_packages=(make libgtest-dev libgmock-dev graphviz ibsim-utils opensm infiniband-diags nftables)
# shellcheck disable=SC2034
clang_packages=(clang-19 libclang-rt-19-dev llvm-19)

is_installed() { # PACKAGE
  [ "$(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null)" = installed ] ||
    { [ "$1" = gnuplot-nox ] && command -v gnuplot >/dev/null; }
}

# Installs those of the build's packages and of the given ones that are missing.
install_packages() { # PACKAGE...
  local package missing=() as_root=()
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu, so nothing is installed. The README lists what the build needs." >&2
    return
  fi
  for package in "${build_packages[@]}" "$@"; do
    is_installed "$package" || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0

  echo "Installing: ${missing[*]}" >&2
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  if ! "${as_root[@]}" apt-get update -qq ||
    ! "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null; then
    echo "They could not be installed. As root, run: apt-get install ${missing[*]}" >&2
    exit 2
  fi
}

configure() { # CMAKE_OPTION...
  local generator=()
  if [ ! -e build/CMakeCache.txt ] && command -v ninja >/dev/null; then generator=(-G Ninja); fi
  cmake --preset release "${generator[@]}" --log-level=WARNING "$@"
}

build() { # CMAKE_BUILD_OPTION...
  cmake --build --preset release --parallel "$(nproc)" "$@"
}
