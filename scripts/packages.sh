# The system packages that Weir needs, and how to install them. scripts/run and scripts/test source this file.
# shellcheck shell=bash disable=SC2034

# A C compiler builds SQLite, zstd, librdkafka and the allocator. Only librdkafka needs OpenSSL and zlib.
build_packages=(gcc g++ make pkg-config libc6-dev libssl-dev zlib1g-dev ca-certificates)
# The studio loads these when it opens its window.
window_packages=(libx11-6 libxcursor1 libx11-xcb1 libxi6 libxkbcommon-x11-0 libgl1 libgl1-mesa-dri)

# Installs packages without starting their services, now or at the next boot. It must run as root.
install_quietly() (
    set -e
    if [[ ! -e /usr/sbin/policy-rc.d ]]; then
        trap 'rm /usr/sbin/policy-rc.d' EXIT
        printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
        chmod +x /usr/sbin/policy-rc.d
    fi
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
    for service in mosquitto postgresql pgbouncer; do
        if [[ " $* " == *" $service "* ]]; then
            update-rc.d "$service" disable || true
        fi
    done
)

# Installs those of the named packages that are missing, on Debian and its relatives. Elsewhere it does nothing.
# It keeps off the standard input and output, which may be a pipeline's.
require_packages() {
    if ! command -v cargo >/dev/null; then
        echo "Weir needs Rust 1.95 or later, which rustup installs." >&2
        return 1
    fi
    command -v dpkg-query >/dev/null || return 0
    local package
    local missing=()
    for package in "$@"; do
        # A package is listed once for each architecture that has it.
        [[ $(dpkg-query -W -f ' ${db:Status-Status} ' "$package" 2>/dev/null) == *" installed "* ]] || missing+=("$package")
    done
    if ((${#missing[@]} == 0)); then
        return 0
    elif ((EUID == 0)); then
        echo "Installing ${missing[*]}" >&2
        install_quietly "${missing[@]}" </dev/null >&2
    elif [[ -t 2 ]] && command -v sudo >/dev/null; then
        echo "Installing with sudo: ${missing[*]}" >&2
        sudo bash -c "$(declare -f install_quietly); install_quietly \"\$@\"" bash "${missing[@]}" </dev/null >&2
    else
        echo "These packages are missing. As root: apt-get install ${missing[*]}" >&2
        return 1
    fi
}
