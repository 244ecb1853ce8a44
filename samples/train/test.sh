#!/bin/sh
# usage: test.sh TRAIN CLOSE [LAUNCHER]. Resuming must give the same bits as never stopping, and several ranks the same
# variables as one, within rounding.
set -eu
train=$1 close=$2
shift 2
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT

"$@" "$train" 30 "$folder/straight"
"$@" "$train" 13 "$folder/resumed"
"$@" "$train" 30 "$folder/resumed"
cmp "$folder/straight" "$folder/resumed"

"$train" 30 "$folder/alone"
"$close" "$folder/straight" "$folder/alone" filter1 bias1 filter2 bias2 matrix bias3
