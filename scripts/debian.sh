# shellcheck shell=bash
# Debian's packages for any processor, through a private state of apt. Installs nothing.

# mirror_of SUITE: where this machine's apt gets it, if it does.
mirror_of() {
    # shellcheck disable=SC2016
    apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $1" | sed -n 1p
}

# open_apt ARCH 'SUITE...' ['deb deb-src']: sets the array `apt` to an apt-get whose state is ./apt.
open_apt() {
    local arch=$1 suites=$2 kinds=${3:-deb} state=$PWD/apt main mirror suite kind
    main=$(mirror_of bookworm)
    [ -n "$main" ] || { echo "apt has no source for Debian 12 (bookworm)." >&2; return 1; }
    mkdir -p "$state"/{lists/partial,none,debs}
    for suite in $suites; do
        mirror=$(mirror_of "$suite")
        for kind in $kinds; do
            echo "$kind [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" \
                "${mirror:-$main} $suite main"
        done
    done >"$state/sources.list"
    apt=(apt-get -qq -o "Dir::Etc::SourceList=$state/sources.list" -o "Dir::Etc::SourceParts=$state/none"
        -o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state" -o Dir::State::status=/dev/null
        -o "APT::Architecture=$arch" -o "APT::Architectures=$arch" -o Acquire::Languages=none
        -o "APT::Sandbox::User=$(id -un)" -o Acquire::GzipIndexes=false)
    "${apt[@]}" update
}

# extract PACKAGE...: into the working folder, after open_apt.
extract() {
    (cd apt/debs && "${apt[@]}" download "$@")
    printf '%s\0' apt/debs/*.deb | xargs -0 -I DEB dpkg -x DEB .
}

# unpack ARCH 'SUITE...' PACKAGE...: both, and leaves no state.
unpack() {
    open_apt "$1" "$2" || return
    extract "${@:3}"
    rm -rf apt
}
