# Shared by the scripts, which source it from the project's root.
# shellcheck shell=bash

venv_bin() {
    if [ -d .venv/Scripts ]; then echo "$PWD/.venv/Scripts"; else echo "$PWD/.venv/bin"; fi
}

# use_environment EXTRA...: put .venv on the PATH, with the project and those extras installed in it.
use_environment() {
    [ -f .venv/pyvenv.cfg ] || "${PYTHON:-python3}" -m venv .venv
    PATH="$(venv_bin):$PATH"
    local declared extra missing=""
    declared=$(sed -n '/^\[project\]/,/^\[tool\./p' pyproject.toml | cksum)
    for extra in "$@"; do
        [ "$(cat ".venv/installed-$extra" 2>/dev/null)" = "$declared" ] || missing="$missing,$extra"
    done
    [ -n "$missing" ] || return 0
    echo "Installing into .venv; the first time takes a few minutes." >&2
    python -m pip install --quiet --editable ".[${missing#,}]"
    for extra in "$@"; do echo "$declared" >".venv/installed-$extra"; done
}

# Debian's and Ubuntu's names for a virtual display and for what Qt and OpenGL load.
DISPLAY_PACKAGES=(
    xvfb xauth libgl1-mesa-dri libglx-mesa0 libegl1 libgl1 libxkbcommon-x11-0 libxcb-cursor0 libxcb-icccm4
    libxcb-keysyms1 libxcb-shape0 libxcb-xinerama0 libxcb-image0 libxcb-render-util0 libxcb-randr0 libdbus-1-3
    libfontconfig1 fonts-dejavu-core
)

install_display_packages() {
    command -v apt-get >/dev/null || return 0
    local installed as_root=()
    installed=$(dpkg-query --show --showformat '${db:Status-Status}\n' "${DISPLAY_PACKAGES[@]}" 2>/dev/null |
        grep -c '^installed' || true)
    [ "$installed" -lt "${#DISPLAY_PACKAGES[@]}" ] || return 0
    echo "There is no screen: installing a virtual display with apt-get." >&2
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${DISPLAY_PACKAGES[@]}"
}

# with_display COMMAND...: run it on the screen, or on a virtual one where Linux has none.
with_display() {
    if [ "$(uname)" != Linux ] || [ -n "${DISPLAY:-}${WAYLAND_DISPLAY:-}" ]; then
        "$@"
    else
        install_display_packages
        xvfb-run --auto-servernum --server-args "-screen 0 1920x1200x24" "$@"
    fi
}
