# shellcheck shell=bash
# Sourced by the other scripts. Moves to the top of the checkout.
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

# Downloads that outlive a checkout: the tests' Python environment, runtimes and models.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/infermeter-dev
# shellcheck disable=SC2034
venv=$cache/venv/bin

# Installs those of the Debian packages that are missing.
need_packages() {
    local package missing=() as_root=()
    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian or Ubuntu; assuming that you have: $*" >&2
        return
    fi
    for package in "$@"; do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
            missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    echo "Installing ${missing[*]}" >&2
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

need_build_packages() {
    need_packages gcc libc6-dev cmake ninja-build pkg-config libglib2.0-dev libjansson-dev \
        libyaml-dev libexpat1-dev libnanopb-dev libsqlite3-dev libarchive-dev libstb-dev \
        libxlsxwriter-dev zlib1g-dev libcsv-dev libexif-dev libsndfile1-dev libwebp-dev \
        libturbojpeg0-dev
}

# Sets `zig`, from its makers' wheel. The tests' environment has that, and so has pip's for a build.
find_zig() {
    local wheel
    zig=$("${IM_ZIG_PYTHON:-$venv/python}" -c 'import ziglang; print(ziglang.__path__[0])' \
        2>/dev/null)/zig && return
    wheel=$(grep ^ziglang tests/requirements.txt)
    zig=$cache/$wheel/ziglang/zig
    [ -e "$zig" ] && return
    need_packages python3-pip
    echo "Downloading $wheel" >&2
    python3 -m pip install --quiet --no-compile --target "$cache/$wheel" "$wheel"
}

# build_in FOLDER [CMAKE_OPTION...]
build_in() {
    local folder=$1 generator=()
    shift
    [ -e "$folder/CMakeCache.txt" ] || generator=(-G Ninja)
    cmake -B "$folder" "${generator[@]}" "$@" >/dev/null
    if [ -t 1 ]; then
        cmake --build "$folder" --parallel
    elif ! cmake --build "$folder" --parallel >"$folder/build.log"; then
        cat "$folder/build.log" >&2
        return 1
    fi
}
