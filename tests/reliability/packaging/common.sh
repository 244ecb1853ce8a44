# shellcheck shell=bash
# Works in a scratch folder that holds a host project: the main sample, with build files for CMake and Meson.
here=$(dirname "$(realpath "$0")")
root=$(realpath "$here/../../..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" || exit
mkdir host
cp "$here"/host/* "$root"/samples/{xlog1py.c,sample.h} host

fail() { echo "$*" >&2 && exit 1; }
require() { for tool in "$@"; do command -v "$tool" >/dev/null || { echo "skipped: no $tool" && exit 77; }; done; }
