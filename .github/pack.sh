#!/usr/bin/env bash
# Packs a binary with its man pages, completions, schema and licences: pack.sh BINARY TARGET FOLDER
set -euo pipefail
binary=${1:?binary} target=${2:?target} folder=${3:?folder}
root=$(dirname "$0")/..

"$binary" plan --example > /dev/null
version=$("$binary" --version)
name=ekshift-${version##* }-$target
content=$folder/$name

mkdir -p "$content/completions"
cp "$binary" "$root"/LICENSE-* "$root/README.md" "$content"
"$binary" generate man --out "$content/man"
"$binary" generate schema > "$content/target.schema.json"
"$binary" generate completions bash > "$content/completions/ekshift.bash"
"$binary" generate completions zsh > "$content/completions/_ekshift"
"$binary" generate completions fish > "$content/completions/ekshift.fish"
tar -czf "$content.tar.gz" -C "$folder" "$name"
