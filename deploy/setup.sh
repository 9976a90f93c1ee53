# shellcheck shell=bash
# The set-up that the scripts in deploy/ and .ci/run share. Source it from the top of the tree.

PACKAGES=(build-essential autoconf automake pkg-config libevent-dev libssl-dev zlib1g-dev libffi-dev libcmocka-dev
    libsqlite3-dev libjansson-dev libhttp-parser-dev libinih-dev libnghttp2-dev libyaml-dev python3-pytest curl)
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}

apt_get() {
    local as_root=()
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq "$@"
}

install_packages() {
    local package missing=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing ${missing[*]}"
    apt_get update
    apt_get install -y --no-install-recommends "${missing[@]}"
}

# Sets JDK_HOME.
find_jdk() {
    for JDK_HOME in "${JAVA_HOME:-}" /usr/lib/jvm/* "$CACHE/sunda-jdk/lib/jvm"; do
        [[ -x $JDK_HOME/bin/javac ]] && grep -qs '^JAVA_VERSION="25[."]' "$JDK_HOME/release" && return
    done
    return 1
}

install_jdk() {
    local conda
    apt_get update
    if apt-get --simulate install openjdk-25-jdk-headless >/dev/null 2>&1; then
        install_packages openjdk-25-jdk-headless
    elif conda=$(command -v micromamba || command -v conda); then
        echo "Installing conda-forge's JDK 25 in $CACHE/sunda-jdk"
        "$conda" create --quiet --yes --prefix "$CACHE/sunda-jdk" --override-channels --channel conda-forge openjdk=25
    fi
    find_jdk && return
    echo "Sunda needs a JDK 25, and this distribution has no openjdk-25-jdk-headless package." >&2
    echo "Unpack Temurin 25 for Linux x64 (https://adoptium.net) and set JAVA_HOME to it," >&2
    echo "or install micromamba. Then run this command again." >&2
    return 1
}

# The arguments go to configure.
set_up() {
    install_packages "${PACKAGES[@]}"
    find_jdk || install_jdk
    autoreconf --install
    mkdir -p build
    (cd build && ../configure --quiet --with-jdk="$JDK_HOME" "$@")
}

# Leaves the program in build/sunda.
set_up_and_build() {
    set_up "$@"
    make -C build -s -j"$(nproc)"
}
