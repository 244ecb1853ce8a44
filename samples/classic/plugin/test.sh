#!/bin/sh
# Installs minige into a scratch folder, builds the plugin there against it, and has the host load the plugin.
# Usage: test.sh BUILD_FOLDER LIBRARY_FOLDER HOST COMPILER...
set -eu
build=$1 libraries=$2 host=$3
shift 3
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

meson install -C "$build" --destdir "$scratch" --no-rebuild --quiet
cp "$(dirname "$0")/plugin.c" "$scratch"
export PKG_CONFIG_SYSROOT_DIR="$scratch" PKG_CONFIG_PATH="$scratch$libraries/pkgconfig"
export PKG_CONFIG_ALLOW_SYSTEM_CFLAGS=1 PKG_CONFIG_ALLOW_SYSTEM_LIBS=1
# shellcheck disable=SC2046 # the flags are several words
"$@" -std=c11 -Wall -Werror -shared -fPIC "$scratch/plugin.c" -o "$scratch/libramp.so" $(pkg-config --cflags --libs minige)

"$host" "$scratch/libramp.so" | grep -x 'tensor data: 1, 12, 23'
ASCEND_CUSTOM_OPP_PATH="$scratch" "$host" | grep -x 'tensor data: 1, 12, 23'
