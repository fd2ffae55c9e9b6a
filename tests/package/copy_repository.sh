#!/usr/bin/env bash
# Makes a git repository of the tracked files as they are now.
# usage: copy_repository.sh FOLDER
set -euo pipefail

source=$(dirname "$(realpath "$0")")/../..
mkdir "$1"
git -C "$source" ls-files -z | tar --create -C "$source" --null --ignore-failed-read -T - | tar --extract -C "$1"
git -C "$1" init --quiet --initial-branch main
git -C "$1" add --all
git -C "$1" -c user.name=test -c user.email= -c commit.gpgsign=false commit --quiet --no-verify --message test
